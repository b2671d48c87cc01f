package model

import (
	"cmp"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/schema"
)

type pool2D struct {
	Size    schema.Size2D `spec:"size" default:"2" min:"1" max:"65536" doc:"Size of the window."`
	Stride  schema.Size2D `spec:"stride" min:"1" max:"65536" doc:"Pixels between windows. Default: size."`
	Padding padding       `spec:"padding" default:"valid" doc:"valid, same, or how far windows reach past both sides."`
	single
}

func (p *pool2D) Check(faults *schema.Faults) {
	if p.Padding.Size.H >= p.Size.H || p.Padding.Size.W >= p.Size.W {
		faults.Errorf(p.At("padding"), "some windows would hold nothing but padding; make it less than size")
	}
}

func (p *pool2D) pool(x node, average bool) (node, error) {
	window, size, err := slide(x, p.Size, cmp.Or(p.Stride, p.Size), once, p.Padding)
	if err != nil {
		return nil, err
	}
	return x.Pool(program.Pool{Window: window, Average: average}, size), nil
}

type maxPool2D struct{ pool2D }

func (p *maxPool2D) build(_ *builder, in []node) (node, error) { return p.pool(in[0], false) }

type avgPool2D struct{ pool2D }

func (p *avgPool2D) build(_ *builder, in []node) (node, error) { return p.pool(in[0], true) }

type globalAvgPool2D struct{ plain }

func (*globalAvgPool2D) build(_ *builder, in []node) (node, error) {
	x := in[0]
	if err := needImages(x); err != nil {
		return nil, err
	}
	return x.Mean(1, 2).Reshape(x.Shape[0], x.Shape[3]), nil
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
