package pretrained

// Transformer is an embedding of Tokens or of Patches, and then Depth blocks. Each has attention and an MLP.
type Transformer struct {
	Tokens  *Tokens
	Patches *Patches

	Width, Depth              int
	Heads, KeyHeads, HeadSize int
	Causal                    bool
	Rope                      *Rope // nil if the positions are a table

	MLP        int
	Activation string
	Gated      bool // whether the MLP is down(activation(gate(x))·up(x)), or else down(activation(up(x)))

	// PostNorm puts a norm after the embedding and after each residual sum. Otherwise one starts each branch, and one ends the model.
	PostNorm bool
	RMSNorm  bool
	Epsilon  float64

	// Which of the dense layers have a bias: attention's query, key and value; its output; and those of the MLP.
	QKVBias, OutputBias, MLPBias bool
	LayerScale                   bool // whether each branch ends by scaling its channels
	Dropout                      Dropouts
}

// Dropouts are the rates of dropout in a Transformer.
type Dropouts struct {
	Embedding, Probabilities, Attention, MLP float64
	Path                                     float64 // for a sample's whole branch
}

// Tokens is the embedding of a text.
type Tokens struct {
	Vocabulary int
	Longest    int // the most tokens in a sequence
	// Padding is the token whose vector learns nothing, or -1.
	Padding int
	// Types is the number of rows in the table of token types, of which every token gets the first. It is 0 if there is none.
	Types int
	// AfterPadding says that positions count from Padding + 1, and pass over padding tokens, as RoBERTa's do.
	AfterPadding bool
}

// Patches is the embedding of an image. A class token comes before them.
type Patches struct {
	Channels int
	Size     [2]int // of a patch
	Image    [2]int // the size that the positions were learnt for
	// AnySize says that the positions are interpolated for an image of another size.
	AnySize bool
}

// Rope describes rotary positions.
type Rope struct {
	Base float64
	// Factor divides the frequencies of the waves that are longer than Long. Those shorter than Short stay, and the
	// ones between are blended. If both are 0, it divides all.
	Factor, Short, Long float64
}

// setHeads reads the number of heads, which share the width.
func (t *Transformer) setHeads(c *config, key string) {
	t.Heads = c.size(key, 12)
	if t.KeyHeads, t.HeadSize = t.Heads, t.Width/t.Heads; t.Width%t.Heads != 0 {
		c.refuse(key, "but must divide the width, %d", t.Width)
	}
}

// padding reads the token whose vector learns nothing. Some files have a negative one, for none.
func padding(c *config, otherwise, vocabulary int) int {
	return max(c.whole("pad_token_id", otherwise, -largestSize, vocabulary-1), -1)
}
