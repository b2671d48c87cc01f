package model

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
)

var errNoBatch = errors.New("its input is a scalar, with no batch axis")

type flatten struct{ plain }

func (*flatten) build(_ *builder, in []node) (node, error) {
	x := in[0]
	if len(x.Shape) == 0 {
		return nil, errNoBatch
	}
	return x.Reshape(x.Shape[0], sample(x).Size()), nil
}

type reshape struct {
	Shape []int `spec:"shape,required" min:"-1" doc:"Without the batch axis. One length may be -1."`
	single
}

func (r *reshape) build(_ *builder, in []node) (node, error) {
	x, shape := in[0], tensor.Shape(r.Shape)
	if len(x.Shape) == 0 {
		return nil, errNoBatch
	}
	size := sample(x).Size()
	if free := slices.Index(shape, -1); free >= 0 && !slices.Contains(shape, 0) {
		if rest := shape.With(free, 1); (tensor.Type{DType: x.DType, Shape: rest}).Check() == nil {
			shape = shape.With(free, size/rest.Size())
		}
	}
	if (tensor.Type{DType: x.DType, Shape: shape}).Check() != nil || shape.Size() != size {
		return nil, fmt.Errorf("its input %v has %d values, which do not fill %v", sample(x), size, r.Shape)
	}
	return x.Reshape(slices.Concat(x.Shape[:1], shape)...), nil
}

type permute struct {
	Axes []int `spec:"axes,required" min:"0" doc:"For each axis of the result, the sample's axis that it was, from 0."`
	single
}

func (p *permute) build(_ *builder, in []node) (node, error) {
	x := in[0]
	if len(x.Shape) == 0 {
		return nil, errNoBatch
	}
	if !slices.Equal(slices.Sorted(slices.Values(p.Axes)), autodiff.Axes(0, len(sample(x)))) {
		return nil, fmt.Errorf("axes is %v, but a sample is %v; list each of its axes once, counted from 0", tensor.Shape(p.Axes), sample(x))
	}
	axes := []int{0}
	for _, axis := range p.Axes {
		axes = append(axes, 1+axis)
	}
	return x.Permute(axes...), nil
}

type upsample2D struct {
	Size   schema.Size2D `spec:"size" default:"2" min:"1" max:"65536" doc:"How many times larger the output is."`
	Method string        `spec:"method" default:"nearest" enum:"nearest,bilinear" doc:"How the new pixels are made."`
	single
}

func (u *upsample2D) build(_ *builder, in []node) (node, error) {
	x := in[0]
	if err := needImages(x); err != nil {
		return nil, err
	}
	n, h, w, c := x.Shape[0], x.Shape[1], x.Shape[2], x.Shape[3]
	if u.Method == "bilinear" {
		return x.Resize([]int{h * u.Size.H, w * u.Size.W}), nil
	}
	repeated := x.Reshape(n*h, 1, w, 1, c).Broadcast(tensor.Shape{n * h, u.Size.H, w, u.Size.W, c})
	return repeated.Reshape(n, h*u.Size.H, w*u.Size.W, c), nil
}

type centerCrop struct {
	Size schema.Size2D `spec:"size,required" min:"1" doc:"Height and width of the result."`
	single
}

func (c *centerCrop) build(_ *builder, in []node) (node, error) { return cropCentre(in[0], c.Size) }

func cropCentre(x node, size schema.Size2D) (node, error) {
	if err := needImages(x); err != nil {
		return nil, err
	}
	h, w := x.Shape[1], x.Shape[2]
	if size.H > h || size.W > w {
		return nil, fmt.Errorf("cannot cut %d×%d out of %d×%d; use a smaller size", size.H, size.W, h, w)
	}
	return x.Slice([]int{0, (h - size.H) / 2, (w - size.W) / 2, 0}, x.Shape.With(1, size.H).With(2, size.W)), nil
}
