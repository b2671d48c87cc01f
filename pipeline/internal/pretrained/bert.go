package pretrained

var bertNames = names{
	"embedding":          "embeddings.word_embeddings",
	"positions":          "embeddings.position_embeddings",
	"token_types":        "embeddings.token_type_embeddings",
	"embedding_norm":     "embeddings.LayerNorm",
	"#.attention.query":  "encoder.layer.#.attention.self.query",
	"#.attention.key":    "encoder.layer.#.attention.self.key",
	"#.attention.value":  "encoder.layer.#.attention.self.value",
	"#.attention.output": "encoder.layer.#.attention.output.dense",
	"#.norm0":            "encoder.layer.#.attention.output.LayerNorm",
	"#.up":               "encoder.layer.#.intermediate.dense",
	"#.down":             "encoder.layer.#.output.dense",
	"#.norm1":            "encoder.layer.#.output.LayerNorm",
}

// bertBody reads what BERT and RoBERTa share. It gives the rate of dropout in their classifiers.
func bertBody(c *config, m *Model, vocabulary, pad int) (classifierDropout float64) {
	c.skip("directionality", "pooler_fc_size", "pooler_num_attention_heads", "pooler_num_fc_layers", "pooler_size_per_head", "pooler_type")
	oneOf(c, "position_embedding_type", "absolute")
	hidden, vocabulary := c.rate("hidden_dropout_prob", 0.1), c.size("vocab_size", vocabulary)
	t := &Transformer{
		Tokens: &Tokens{
			Vocabulary: vocabulary, Padding: padding(c, pad, vocabulary),
			Longest: c.size("max_position_embeddings", 512), Types: c.size("type_vocab_size", 2),
		},
		Width: c.size("hidden_size", 768), Depth: c.depth("num_hidden_layers", 12),
		MLP: c.size("intermediate_size", 3072), Activation: c.activation("hidden_act", "gelu"),
		PostNorm: true, Epsilon: c.positive("layer_norm_eps", 1e-12),
		QKVBias: true, OutputBias: true, MLPBias: true,
		Dropout: Dropouts{Embedding: hidden, Probabilities: c.rate("attention_probs_dropout_prob", 0.1), Attention: hidden, MLP: hidden},
	}
	t.setHeads(c, "num_attention_heads")
	m.Transformer = t
	m.addNames(bertNames, t.Depth)
	return c.rate("classifier_dropout", hidden)
}

// maskedLM is the head that guesses hidden tokens.
func (m *Model) maskedLM(c *config, activation string) []Step {
	tied := setting(c, "tie_word_embeddings", true)
	return []Step{m.dense("transform", activation), {Kind: Norm, Name: "transform_norm"}, vocabularyHead(m.Transformer.Tokens, tied, true)}
}

func bert(c *config, m *Model) {
	drop := dropout("dropout", bertBody(c, m, 30522, 0))
	m.prefix = "bert."
	m.addNames(names{
		"pooler": "pooler.dense", "classifier": "classifier", "span": "qa_outputs", "next_sentence": "cls.seq_relationship",
		"transform": "cls.predictions.transform.dense", "transform_norm": "cls.predictions.transform.LayerNorm",
		"decoder": "cls.predictions.decoder", "decoder.bias": "cls.predictions.bias",
	}, 0)
	maskedLM := m.maskedLM(c, m.Transformer.Activation)
	m.heads = map[string][]Step{
		"BertForMaskedLM":               maskedLM,
		"BertForPreTraining":            maskedLM,
		"BertForSequenceClassification": {pool, m.dense("pooler", "tanh"), drop, m.dense("classifier", "")},
		"BertForNextSentencePrediction": {pool, m.dense("pooler", "tanh"), m.dense("next_sentence", "")},
		"BertForTokenClassification":    {drop, m.dense("classifier", "")},
		"BertForQuestionAnswering":      {m.dense("span", "")},
	}
}

func roBERTa(c *config, m *Model) {
	rate := bertBody(c, m, 50265, 1)
	tokens := m.Transformer.Tokens
	tokens.AfterPadding, tokens.Longest = true, tokens.Longest-tokens.Padding-1
	if tokens.Padding < 0 || tokens.Longest < 1 {
		c.refuse("pad_token_id", "which leaves no positions, since RoBERTa's start after it")
	}
	m.prefix = "roberta."
	m.addNames(names{
		"pre_classifier": "classifier.dense", "classifier": "classifier.out_proj", "span": "qa_outputs",
		"transform": "lm_head.dense", "transform_norm": "lm_head.layer_norm", "decoder": "lm_head.decoder", "decoder.bias": "lm_head.bias",
	}, 0)
	if m.architecture == "RobertaForTokenClassification" {
		m.names["classifier"] = "classifier"
	}
	m.heads = map[string][]Step{
		"RobertaForMaskedLM": m.maskedLM(c, "gelu"),
		"RobertaForSequenceClassification": {
			pool, dropout("pre_dropout", rate), m.dense("pre_classifier", "tanh"), dropout("dropout", rate), m.dense("classifier", ""),
		},
		"RobertaForTokenClassification": {dropout("dropout", rate), m.dense("classifier", "")},
		"RobertaForQuestionAnswering":   {m.dense("span", "")},
	}
}

var distilBERTNames = names{
	"embedding":          "embeddings.word_embeddings",
	"positions":          "embeddings.position_embeddings",
	"embedding_norm":     "embeddings.LayerNorm",
	"#.attention.query":  "transformer.layer.#.attention.q_lin",
	"#.attention.key":    "transformer.layer.#.attention.k_lin",
	"#.attention.value":  "transformer.layer.#.attention.v_lin",
	"#.attention.output": "transformer.layer.#.attention.out_lin",
	"#.norm0":            "transformer.layer.#.sa_layer_norm",
	"#.up":               "transformer.layer.#.ffn.lin1",
	"#.down":             "transformer.layer.#.ffn.lin2",
	"#.norm1":            "transformer.layer.#.output_layer_norm",
	"transform":          "vocab_transform",
	"transform_norm":     "vocab_layer_norm",
	"decoder":            "vocab_projector",
	"pre_classifier":     "pre_classifier",
	"classifier":         "classifier",
	"span":               "qa_outputs",
}

func distilBERT(c *config, m *Model) {
	c.skip("tie_weights_")
	oneOf(c, "sinusoidal_pos_embds", false)
	rate, vocabulary := c.rate("dropout", 0.1), c.size("vocab_size", 30522)
	t := &Transformer{
		Tokens: &Tokens{Vocabulary: vocabulary, Padding: padding(c, 0, vocabulary), Longest: c.size("max_position_embeddings", 512)},
		Width:  c.size("dim", 768), Depth: c.depth("n_layers", 6),
		MLP: c.size("hidden_dim", 3072), Activation: c.activation("activation", "gelu"),
		PostNorm: true, Epsilon: 1e-12,
		QKVBias: true, OutputBias: true, MLPBias: true,
		Dropout: Dropouts{Embedding: rate, Probabilities: c.rate("attention_dropout", 0.1), MLP: rate},
	}
	t.setHeads(c, "n_heads")
	m.Transformer, m.prefix = t, "distilbert."
	m.addNames(distilBERTNames, t.Depth)
	m.heads = map[string][]Step{
		"DistilBertForMaskedLM": m.maskedLM(c, t.Activation),
		"DistilBertForSequenceClassification": {
			pool, m.dense("pre_classifier", "relu"), dropout("dropout", c.rate("seq_classif_dropout", 0.2)), m.dense("classifier", ""),
		},
		"DistilBertForTokenClassification": {dropout("dropout", rate), m.dense("classifier", "")},
		"DistilBertForQuestionAnswering":   {dropout("dropout", c.rate("qa_dropout", 0.1)), m.dense("span", "")},
	}
}
