package pretrained

var llamaNames = names{
	"embedding":          "embed_tokens",
	"#.norm0":            "layers.#.input_layernorm",
	"#.attention.query":  "layers.#.self_attn.q_proj",
	"#.attention.key":    "layers.#.self_attn.k_proj",
	"#.attention.value":  "layers.#.self_attn.v_proj",
	"#.attention.output": "layers.#.self_attn.o_proj",
	"#.norm1":            "layers.#.post_attention_layernorm",
	"#.gate":             "layers.#.mlp.gate_proj",
	"#.up":               "layers.#.mlp.up_proj",
	"#.down":             "layers.#.mlp.down_proj",
	"norm":               "norm",
	"decoder":            "lm_head",
	"classifier":         "score",
}

func llama(c *config, m *Model) {
	c.skip("pretraining_tp", "is_llama_config", "max_sequence_length", "unsloth_fixed")
	oneOf(c, "rope_interleaved", false)
	oneOf(c, "partial_rotary_factor", 1.0)
	vocabulary, bias := c.size("vocab_size", 32000), setting(c, "attention_bias", false)
	t := &Transformer{
		Tokens: &Tokens{Vocabulary: vocabulary, Padding: padding(c, -1, vocabulary), Longest: c.size("max_position_embeddings", 2048)},
		Width:  c.size("hidden_size", 4096), Depth: c.depth("num_hidden_layers", 32), Heads: c.size("num_attention_heads", 32), Causal: true,
		MLP: c.size("intermediate_size", 11008), Activation: c.activation("hidden_act", "silu"), Gated: true,
		RMSNorm: true, Epsilon: c.positive("rms_norm_eps", 1e-6),
		QKVBias: bias, OutputBias: bias, MLPBias: setting(c, "mlp_bias", false),
		Dropout: Dropouts{Probabilities: c.rate("attention_dropout", 0)},
	}
	t.KeyHeads, t.HeadSize, t.Rope = c.size("num_key_value_heads", t.Heads), c.size("head_dim", t.Width/t.Heads), readRope(c, t.Tokens.Longest)
	if t.Heads%t.KeyHeads != 0 {
		c.refuse("num_key_value_heads", "but must divide the %d heads", t.Heads)
	}
	if t.HeadSize%2 != 0 {
		c.refuse("head_dim", "but rotary positions turn pairs of elements, and a head has %d", t.HeadSize)
	}
	m.Transformer, m.prefix = t, "model."
	m.addNames(llamaNames, t.Depth)
	language := []Step{vocabularyHead(t.Tokens, setting(c, "tie_word_embeddings", false), false)}
	m.heads = map[string][]Step{
		"LlamaForCausalLM":               language,
		"LLaMAForCausalLM":               language,
		"LlamaForSequenceClassification": {pool, withoutBias(m.dense("classifier", ""))},
	}
}

// readRope reads rope_parameters, or what earlier releases wrote: rope_theta, and perhaps rope_scaling.
func readRope(c *config, positions int) *Rope {
	key := "rope_parameters"
	if c.has("rope_scaling") {
		key = "rope_scaling"
	}
	p := c.object(key)
	oneOf(p, "partial_rotary_factor", 1.0)
	r := &Rope{Base: p.positive("rope_theta", c.positive("rope_theta", 10000)), Factor: 1}

	kindKey := "rope_type"
	if p.skip("type"); !p.has(kindKey) {
		kindKey = "type"
	}
	switch oneOf(p, kindKey, "default", "linear", "llama3") {
	case "linear":
		r.Factor = p.positive("factor", 0)
	case "llama3":
		trained := float64(p.size("original_max_position_embeddings", positions))
		r.Factor, r.Long, r.Short = p.positive("factor", 0), trained/p.positive("low_freq_factor", 0), trained/p.positive("high_freq_factor", 0)
		if r.Short >= r.Long {
			p.refuse("high_freq_factor", "but must be above low_freq_factor")
		}
	}
	return r
}
