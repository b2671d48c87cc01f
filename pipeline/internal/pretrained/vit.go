package pretrained

// visionNames are those that ViT and DINOv2 share.
var visionNames = names{
	"patches":                "embeddings.patch_embeddings.projection",
	"class_token.embeddings": "embeddings.cls_token",
	"positions.embeddings":   "embeddings.position_embeddings",
	"#.attention.query":      "encoder.layer.#.attention.attention.query",
	"#.attention.key":        "encoder.layer.#.attention.attention.key",
	"#.attention.value":      "encoder.layer.#.attention.attention.value",
	"#.attention.output":     "encoder.layer.#.attention.output.dense",
	"norm":                   "layernorm",
	"classifier":             "classifier",
}

// visionBody reads what ViT and DINOv2 share.
func visionBody(c *config, m *Model, patch int, epsilon float64) *Transformer {
	hidden := c.rate("hidden_dropout_prob", 0)
	t := &Transformer{
		Patches: &Patches{Channels: c.size("num_channels", 3), Size: c.size2D("patch_size", patch), Image: c.size2D("image_size", 224)},
		Width:   c.size("hidden_size", 768), Depth: c.depth("num_hidden_layers", 12),
		Activation: c.activation("hidden_act", "gelu"), Epsilon: c.positive("layer_norm_eps", epsilon),
		QKVBias: setting(c, "qkv_bias", true), OutputBias: true, MLPBias: true,
		Dropout: Dropouts{Embedding: hidden, Probabilities: c.rate("attention_probs_dropout_prob", 0), Attention: hidden},
	}
	if p := t.Patches; p.Size[0] > p.Image[0] || p.Size[1] > p.Image[1] {
		c.refuse("patch_size", "but the images are %d×%d", p.Image[0], p.Image[1])
	}
	t.setHeads(c, "num_attention_heads")
	m.Transformer = t
	m.addNames(visionNames, t.Depth)
	return t
}

func viT(c *config, m *Model) {
	c.skip("encoder_stride", "pooler_act", "pooler_output_size") // They belong to heads that are not built.
	t := visionBody(c, m, 16, 1e-12)
	t.MLP, t.Dropout.MLP = c.size("intermediate_size", 3072), t.Dropout.Attention
	m.prefix = "vit."
	m.addNames(names{
		"#.norm0": "encoder.layer.#.layernorm_before",
		"#.norm1": "encoder.layer.#.layernorm_after",
		"#.up":    "encoder.layer.#.intermediate.dense",
		"#.down":  "encoder.layer.#.output.dense",
	}, t.Depth)
	m.heads = map[string][]Step{"ViTForImageClassification": {pool, m.dense("classifier", "")}}
}

func dinov2(c *config, m *Model) {
	c.skip("layerscale_value", "use_mask_token", "apply_layernorm", "reshape_hidden_states") // The last two are for Dinov2Backbone.
	t := visionBody(c, m, 14, 1e-6)
	t.Patches.AnySize, t.LayerScale, t.Dropout.Path = true, true, c.rate("drop_path_rate", 0)
	mlp := float64(t.Width) * c.positive("mlp_ratio", 4)
	if t.MLP = int(mlp); mlp < 2 || mlp > largestSize {
		c.refuse("mlp_ratio", "but must make the MLP from 2 to %d wide", largestSize)
	}
	m.prefix = "dinov2."
	m.addNames(names{
		"#.norm0":        "encoder.layer.#.norm1",
		"#.scale0.gamma": "encoder.layer.#.layer_scale1.lambda1",
		"#.norm1":        "encoder.layer.#.norm2",
		"#.up":           "encoder.layer.#.mlp.fc1",
		"#.down":         "encoder.layer.#.mlp.fc2",
		"#.scale1.gamma": "encoder.layer.#.layer_scale2.lambda1",
	}, t.Depth)
	if setting(c, "use_swiglu_ffn", false) {
		t.Gated, t.Activation, t.MLP = true, "silu", (t.MLP*2/3+7)/8*8
		m.addNames(names{
			"#.gate": "encoder.layer.#.mlp.weights_in 0/2",
			"#.up":   "encoder.layer.#.mlp.weights_in 1/2",
			"#.down": "encoder.layer.#.mlp.weights_out",
		}, t.Depth)
	}
	m.heads = map[string][]Step{"Dinov2ForImageClassification": {{Kind: ClassAndMean, Name: "pool"}, m.dense("classifier", "")}}
}
