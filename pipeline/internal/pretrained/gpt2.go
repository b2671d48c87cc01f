package pretrained

var gpt2Names = names{
	"embedding":          "wte",
	"positions":          "wpe",
	"#.norm0":            "h.#.ln_1",
	"#.attention.query":  "h.#.attn.c_attn 0/3",
	"#.attention.key":    "h.#.attn.c_attn 1/3",
	"#.attention.value":  "h.#.attn.c_attn 2/3",
	"#.attention.output": "h.#.attn.c_proj",
	"#.norm1":            "h.#.ln_2",
	"#.up":               "h.#.mlp.c_fc",
	"#.down":             "h.#.mlp.c_proj",
	"norm":               "ln_f",
	"decoder":            "lm_head",
	"classifier":         "score",
}

func gpt2(c *config, m *Model) {
	// Attention is always summed in float32, and the summary is the head of GPT2DoubleHeadsModel.
	c.skip("reorder_and_upcast_attn", "n_ctx", "summary_type", "summary_use_proj", "summary_activation", "summary_proj_to_labels", "summary_first_dropout")
	oneOf(c, "scale_attn_weights", true)
	oneOf(c, "scale_attn_by_inverse_layer_idx", false)
	oneOf(c, "n_special", 0)
	oneOf(c, "predict_special_tokens", true)
	width, residual := c.size("n_embd", 768), c.rate("resid_pdrop", 0.1)
	t := &Transformer{
		Tokens: &Tokens{Vocabulary: c.size("vocab_size", 50257), Padding: -1, Longest: c.size("n_positions", 1024)},
		Width:  width, Depth: c.depth("n_layer", 12), Causal: true,
		MLP: c.size("n_inner", 4*width), Activation: c.activation("activation_function", "gelu_new"),
		Epsilon: c.positive("layer_norm_epsilon", 1e-5),
		QKVBias: true, OutputBias: true, MLPBias: true,
		Dropout: Dropouts{Embedding: c.rate("embd_pdrop", 0.1), Probabilities: c.rate("attn_pdrop", 0.1), Attention: residual, MLP: residual},
	}
	t.setHeads(c, "n_head")
	m.Transformer, m.prefix, m.inOut = t, "transformer.", true
	m.addNames(gpt2Names, t.Depth)
	language := []Step{vocabularyHead(t.Tokens, setting(c, "tie_word_embeddings", true), false)}
	m.heads = map[string][]Step{
		"GPT2LMHeadModel":               language,
		"GPT2DoubleHeadsModel":          language,
		"GPT2ForSequenceClassification": {pool, withoutBias(m.dense("classifier", ""))},
	}
}
