package model

import (
	"fmt"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/pretrained"
	"github.com/pipe/pipe/schema"
)

// tokens adds the layers that turn a text into a sequence of vectors.
func (p parts) tokens(t *pretrained.Tokens, width int) {
	p.add("embedding", "embedding", &tokenEmbedding{of: t, width: width})
	if t.Types > 0 {
		p.add("token_types", "token_types", &firstTokenType{types: t.Types})
	}
	switch {
	case t.AfterPadding:
		p.add("position_embedding", "positions", &countedPositions{of: t, tokens: p.input})
	case p.origin.Transformer.Rope == nil:
		p.add("position_embedding", "positions", &positionEmbedding{Length: t.Longest})
	}
}

// tokenEmbedding is an embedding that checks the tokens against what the model was made for.
type tokenEmbedding struct {
	single
	of    *pretrained.Tokens
	width int
}

func (*tokenEmbedding) exact() {}

func (e *tokenEmbedding) build(b *builder, in []node) (node, error) {
	tokens := in[0]
	switch shape := sample(tokens); {
	case len(shape) != 1:
		return nil, fmt.Errorf("the model takes a sequence of token numbers, but gets %v; read the text with the model's tokenizer", shape)
	case shape[0] > e.of.Longest:
		return nil, fmt.Errorf("the sequence has %d tokens, but the model has only %d positions; lower the field's max_length and the batch's lengths, "+
			"or the text's context, to at most %[2]d", shape[0], e.of.Longest)
	}
	b.net.Limit(tokens, Range{Count: e.of.Vocabulary, Reader: b.layer.Name, Advice: "read the text with the model's own tokenizer"})
	vectors := b.weight("embeddings", "zeros", e.of.Vocabulary, e.width).Gather(tokens)
	if e.of.Padding < 0 || !b.net.Batch.Training {
		return vectors, nil
	}
	// As with PyTorch's padding_idx, the padding token's vector gets no gradient.
	isPadding := tokens.Cast(tensor.Float32).Equal(tokens.Const(float64(e.of.Padding)))
	return isPadding.Reshape(vectors.Shape.With(-1, 1)...).Where(vectors.Detach(), vectors), nil
}

// firstTokenType adds the first row of its table, since every token belongs to the first of BERT's two sentences.
type firstTokenType struct {
	plain
	types int
}

func (t *firstTokenType) build(b *builder, in []node) (node, error) {
	width := in[0].Shape.Last()
	return in[0].Add(b.weight("embeddings", "zeros", t.types, width).Slice([]int{0, 0}, tensor.Shape{1, width})), nil
}

// countedPositions are RoBERTa's. A token's row is that of the padding token, plus the other tokens up to and including it.
type countedPositions struct {
	named
	of     *pretrained.Tokens
	tokens reference
}

func (c *countedPositions) reads(s *scope) []reference { return []reference{s.last, c.tokens} }

func (c *countedPositions) build(b *builder, in []node) (node, error) {
	x, padding := in[0], float64(c.of.Padding)
	samples, length := x.Shape[0], x.Shape[1]
	counts, places := in[1].NotEqual(x.Const(padding)), x.Graph().Iota(length)
	upTo := autodiff.Apply(program.LessEqual, places, places.Reshape(length, 1))
	rows := counts.Reshape(samples, 1, length).Mul(upTo).Sum(2).Reshape(samples, length).Mul(counts).Plus(padding)
	return x.Add(b.weight("embeddings", "zeros", c.of.Padding+1+c.of.Longest, x.Shape[2]).Gather(rows)), nil
}

// patches adds the layers that turn an image into a sequence of vectors.
func (p parts) patches(of *pretrained.Patches, width int) {
	conv := &firstConv{conv2D: *newConv(width, 1, padding2D{}, weighted{Bias: true}), channels: of.Channels}
	conv.Kernel = schema.Size2D{H: of.Size[0], W: of.Size[1]}
	if conv.Stride = conv.Kernel; !of.AnySize {
		conv.size = schema.Size2D{H: of.Image[0], W: of.Image[1]}
	}
	grid := p.add("conv2d", "patches", conv)
	p.add("reshape", "sequence", &reshape{Shape: []int{-1, width}})
	p.add("class_token", "class_token", &classToken{})
	p.add("position_embedding", "positions", &gridPositions{grid: grid, rows: of.Image[0] / of.Size[0], columns: of.Image[1] / of.Size[1]})
}

// gridPositions adds a vector to the class token, and one to each patch. For another grid of patches than the table's,
// it resizes the table.
type gridPositions struct {
	named
	grid          reference
	rows, columns int // of the table
}

func (g *gridPositions) reads(s *scope) []reference { return []reference{s.last, g.grid} }

func (g *gridPositions) build(b *builder, in []node) (node, error) {
	x, rows, columns, width := in[0], in[1].Shape[1], in[1].Shape[2], in[0].Shape[2]
	table := b.weight("embeddings", "zeros", 1+g.rows*g.columns, width)
	if rows == g.rows && columns == g.columns {
		return x.Add(table), nil
	}
	patches := table.Slice([]int{1, 0}, tensor.Shape{g.rows * g.columns, width})
	patches = bicubic(x.Graph(), rows, g.rows).MatMul(patches.Reshape(g.rows, g.columns*width))
	patches = bicubic(x.Graph(), columns, g.columns).MatMul(patches.Reshape(rows, g.columns, width))
	return x.Add(autodiff.Concat(0, table.Slice([]int{0, 0}, tensor.Shape{1, width}), patches.Reshape(rows*columns, width))), nil
}

// bicubic is the matrix [to, from] that resizes an axis as PyTorch's interpolate does: by Keys's kernel with a = -0.75,
// between the centres of pixels, repeating the edge.
func bicubic(g *autodiff.Graph, to, from int) node {
	const a, reach = -0.75, 2
	centres := g.Iota(to).Plus(0.5).Times(float64(from)/float64(to)).Plus(-0.5).Reshape(to, 1, 1)
	taps := g.Iota(from + 2*reach).Plus(-reach)
	d := centres.Sub(taps).Apply(program.Abs).AtMost(reach)
	near := d.Times(a + 2).Plus(-a - 3).Mul(d.Square()).Plus(1)
	far := d.Plus(-1).Mul(d.Plus(-2).Square()).Times(a)
	isPixel := taps.AtLeast(0).AtMost(float64(from - 1)).Equal(g.Iota(from).Reshape(from, 1))
	return d.Less(g.Scalar(1)).Where(near, far).Mul(isPixel).Sum(2).Reshape(to, from)
}
