package model

import (
	"cmp"
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

// multiHead holds the options that attention and transformer share.
type multiHead struct {
	Heads   int         `spec:"heads,required" min:"1" max:"65536" doc:"The number of query heads."`
	KVHeads int         `spec:"kv_heads" min:"1" doc:"The number of heads of the keys and values, which must divide heads. Default: heads."`
	Causal  bool        `spec:"causal" doc:"Whether each position sees only itself and those before it."`
	Mask    string      `spec:"mask" doc:"A field or layer [length] that is 0 at the keys to leave out, such as present."`
	Rope    float64     `spec:"rope" min:"0" doc:"The base of rotary positions, such as 10000, or 0 for none."`
	Dropout float64     `spec:"dropout" min:"0" below:"1" doc:"The rate of dropout on the attention weights."`
	Bias    bool        `spec:"bias" default:"true" doc:"Whether the dense layers have a bias."`
	Init    initializer `spec:"init" default:"glorot_uniform" doc:"The kernels' values at the start."`

	mask *reference // what Mask names

	// Pretrained models may set these.
	maskPresent bool                        // whether the mask is the field present, in the batches that have it
	stretch     func(frequencies node) node // changes those of Rope
}

func (h *multiHead) keyHeads() int { return cmp.Or(h.KVHeads, h.Heads) }

func (h *multiHead) check(at schema.Place, faults *schema.Faults) {
	if h.Heads%h.keyHeads() != 0 {
		faults.Errorf(at.At("kv_heads"), "kv_heads is %d, but must divide the %d heads", h.KVHeads, h.Heads)
	}
}

// resolveMask must be given the scope in which the layer was written, where its own parts hide no name.
func (h *multiHead) resolveMask(s *scope, at schema.Place) {
	if h.Mask != "" && h.mask == nil {
		h.mask = new(s.resolve(h.Mask, at.At("mask")))
	}
}

// attention is multi-head attention (Vaswani and others, 2017).
type attention struct {
	multiHead
	HeadSize int    `spec:"head_size" min:"1" max:"65536" doc:"The width of each head. Default: the input's width / heads."`
	Context  string `spec:"context" doc:"The layer that gives the keys and values. Default: the input."`
	single

	context    reference
	outputBias bool // gives the last dense layer a bias, even if the others have none
}

func (a *attention) Check(faults *schema.Faults) { a.check(a.Place, faults) }

func (a *attention) reads(s *scope) []reference {
	inputs := a.single.reads(s)
	if a.context = inputs[0]; a.Context != "" {
		a.context = s.resolve(a.Context, a.At("context"))
	}
	a.resolveMask(s, a.Place)
	return inputs
}

func (a *attention) expand(s *scope) {
	project := func(name string, from, like reference, units func(like node) (int, error)) reference {
		layer := &projection{from: from, like: like, units: units}
		layer.weighted = weighted{Bias: a.Bias || a.outputBias && name == "output", Init: a.Init}
		return s.addPart(a.Place, "dense", name, layer)
	}
	keyUnits := func(query node) (int, error) { return query.Shape.Last() / a.Heads * a.keyHeads(), nil }
	query := project("query", s.input, s.input, a.queryUnits)
	key := project("key", a.context, query, keyUnits)
	value := project("value", a.context, query, keyUnits)
	heads := s.addPart(a.Place, "attention", "heads", &dotProductAttention{multiHead: a.multiHead, inputs: []reference{query, key, value}})
	project("output", heads, s.input, timesWidth(1))
}

func (a *attention) queryUnits(x node) (int, error) {
	if err := needSequences(x); err != nil {
		return 0, err
	}
	width := x.Shape.Last()
	if a.HeadSize == 0 && width%a.Heads != 0 {
		return 0, fmt.Errorf("%d heads cannot share a width of %d equally; use a number of heads that divides it", a.Heads, width)
	}
	return a.Heads * cmp.Or(a.HeadSize, width/a.Heads), nil
}

// dotProductAttention is what attention does between its dense layers. It reads the queries, keys and values, each with
// its heads side by side.
type dotProductAttention struct {
	named
	multiHead
	inputs []reference
}

func (d *dotProductAttention) reads(*scope) []reference {
	if d.mask != nil {
		return append(d.inputs, *d.mask)
	}
	return d.inputs
}

func (d *dotProductAttention) build(b *builder, in []node) (node, error) {
	size := in[0].Shape.Last() / d.Heads
	if needSequences(in[1]) != nil || in[1].Shape[0] != in[0].Shape[0] {
		return nil, fmt.Errorf("context must be [length, width] for each sample, but gives keys of %v; add a reshape", sample(in[1]))
	}
	if d.Rope > 0 && size%2 != 0 {
		return nil, fmt.Errorf("rope turns pairs of numbers, but each head has %d; make the width of a head even", size)
	}
	split := func(x node) node { return x.Reshape(x.Shape[0], x.Shape[1], x.Shape[2]/size, size) }
	q, k, v := split(in[0]), split(in[1]), split(in[2])
	if d.Rope > 0 {
		frequencies := q.Const(d.Rope).Pow(q.Graph().Iota(size / 2).Times(-2 / float64(size)))
		if d.stretch != nil {
			frequencies = d.stretch(frequencies)
		}
		q, k = rotate(q, b.places(q), frequencies), rotate(k, b.places(k), frequencies)
	}
	o := autodiff.AttentionOptions{Causal: d.Causal}
	var err error
	if d.mask != nil {
		o.Mask, err = sequenceMask(d.Mask, in[3], k)
	} else if d.maskPresent {
		o.Mask, err = b.present(k)
	}
	if err != nil {
		return nil, err
	}
	if b.net.Batch.Training && d.Dropout > 0 {
		o.Dropout, o.Key = d.Dropout, b.dropoutKey()
		o.Step, o.Place = b.net.Batch.State.Step()
	}
	y, err := b.attend(q, k, v, o)
	if err != nil {
		return nil, err
	}
	return y.Reshape(in[0].Shape...), nil
}

// rotate applies rotary positions (Su and others, 2021) to x [batch, length, heads, size]. Elements i and i + size/2 are a
// point in a plane, which turns by the place times frequency i.
func rotate(x, places, frequencies node) node {
	pairs := x.Reshape(x.Shape[0], x.Shape[1], x.Shape[2], 2, x.Shape[3]/2)
	first := pairs.Slice([]int{0, 0, 0, 0, 0}, pairs.Shape.With(3, 1))
	second := pairs.Slice([]int{0, 0, 0, 1, 0}, pairs.Shape.With(3, 1))
	angles := places.Reshape(x.Shape[1], 1, 1, 1).Mul(frequencies)
	// The columns of the matrix that turns are [cos, sin] and [-sin, cos], and a sine is a cosine a quarter turn away.
	quarters := x.Graph().Iota(2).Reshape(2, 1).Times(-math.Pi / 2)
	left, right := angles.Add(quarters).Apply(program.Cos), angles.Add(quarters.Plus(math.Pi/2)).Apply(program.Cos)
	return first.Mul(left).Add(second.Mul(right)).Reshape(x.Shape...)
}

// sequenceMask checks that a mask has one value for each position of x, and gives it as [batch, length].
func sequenceMask(name string, mask, x node) (node, error) {
	want := x.Shape[:2]
	if !mask.Shape.Equal(want) && !mask.Shape.Equal(tensor.Shape{want[0], want[1], 1}) {
		return nil, fmt.Errorf("the mask %s is %v, but the sequence has %d positions; give it one value for each", name, sample(mask), want[1])
	}
	return mask.Reshape(want...), nil
}
