package model

import (
	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/schema"
)

type pool[S extent] struct {
	Size    S          `spec:"size" default:"2" min:"1" max:"65536" doc:"Size of the window."`
	Stride  S          `spec:"stride" min:"1" max:"65536" doc:"Distance between windows. Default: size."`
	Padding padding[S] `spec:"padding" default:"valid" doc:"valid, same, or how far windows reach past both sides."`
	single
}

func (p *pool[S]) Check(faults *schema.Faults) {
	if p.Padding.Mode == "causal" {
		faults.Errorf(p.At("padding"), "%v", errCausal)
	}
	for axis, pad := range lengths(p.Padding.Size) {
		if pad >= lengths(p.Size)[axis] {
			faults.Errorf(p.At("padding"), "some windows would hold nothing but padding; make it less than size")
			return
		}
	}
}

func (p *pool[S]) apply(b *builder, x node, average bool) (node, error) {
	stride := p.Stride
	if lengths(stride)[0] == 0 {
		stride = p.Size
	}
	w, size, err := window[S]{p.Size, stride, everyAxis[S](1), p.Padding}.slide(b, x)
	if err != nil {
		return nil, err
	}
	return x.Pool(program.Pool{Window: w, Average: average}, size), nil
}

type maxPool[S extent] struct{ pool[S] }

func (p *maxPool[S]) build(b *builder, in []node) (node, error) { return p.apply(b, in[0], false) }

type avgPool[S extent] struct{ pool[S] }

func (p *avgPool[S]) build(b *builder, in []node) (node, error) { return p.apply(b, in[0], true) }

type globalAvgPool[S extent] struct{ plain }

func (*globalAvgPool[S]) build(b *builder, in []node) (node, error) {
	x := in[0]
	size, err := space[S](b, x)
	if err != nil {
		return nil, err
	}
	return x.Mean(autodiff.Axes(1, 1+len(size))...).Reshape(x.Shape[0], x.Shape.Last()), nil
}

type globalAvgPool1D struct {
	Mask string `spec:"mask" doc:"A field or layer [length] that is 0 at the positions to leave out, such as present."`
	single
}

func (p *globalAvgPool1D) reads(s *scope) []reference {
	if p.Mask == "" {
		return p.single.reads(s)
	}
	return append(p.single.reads(s), s.resolve(p.Mask, p.At("mask")))
}

func (p *globalAvgPool1D) build(_ *builder, in []node) (node, error) {
	x := in[0]
	if err := needSequences(x); err != nil {
		return nil, err
	}
	if p.Mask == "" {
		return x.Mean(1).Reshape(x.Shape[0], x.Shape[2]), nil
	}
	mask, err := sequenceMask(p.Mask, in[1], x)
	if err != nil {
		return nil, err
	}
	counts := mask.NotEqual(x.Const(0)).Reshape(x.Shape.With(2, 1)...)
	return counts.Where(x, x.Const(0)).Sum(1).Div(counts.Sum(1).AtLeast(1)).Reshape(x.Shape[0], x.Shape[2]), nil
}
