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

type upsample[S extent] struct {
	Size S `spec:"size" default:"2" min:"1" max:"65536" doc:"How many times larger the output is."`
	single
}

func (u *upsample[S]) build(b *builder, in []node) (node, error) {
	if _, err := space[S](b, in[0]); err != nil {
		return nil, err
	}
	return repeatPixels(in[0], lengths(u.Size)), nil
}

// repeatPixels enlarges x by nearest neighbour. It gives each axis of space a second one, and broadcasts along those.
func repeatPixels(x node, factors []int) node {
	split, repeated, out := tensor.Shape{}, tensor.Shape{}, slices.Clone(x.Shape)
	for axis, factor := range factors {
		length := x.Shape[1+axis]
		if out[1+axis] *= factor; axis == 0 {
			length *= x.Shape[0]
		}
		split, repeated = append(split, length, 1), append(repeated, length, factor)
	}
	return x.Reshape(append(split, x.Shape.Last())...).Broadcast(append(repeated, x.Shape.Last())).Reshape(out...)
}

type upsample2D struct {
	Size   schema.Size2D `spec:"size" default:"2" min:"1" max:"65536" doc:"How many times larger the output is."`
	Method string        `spec:"method" default:"nearest" enum:"nearest,bilinear" doc:"How the new pixels are made."`
	single
}

func (u *upsample2D) build(b *builder, in []node) (node, error) {
	x := in[0]
	size, err := space[schema.Size2D](b, x)
	if err != nil {
		return nil, err
	}
	if u.Method == "bilinear" {
		return x.Resize([]int{size[0] * u.Size.H, size[1] * u.Size.W}), nil
	}
	return repeatPixels(x, lengths(u.Size)), nil
}

type centerCrop struct {
	Size schema.Size `spec:"size,required" min:"1" doc:"The size of the result."`
	single
}

func (c *centerCrop) build(b *builder, in []node) (node, error) {
	from, err := space[schema.Size](b, in[0])
	if err != nil {
		return nil, err
	}
	if c.Size.Along(len(from)) == nil {
		return nil, fmt.Errorf("size is %s, but its input is %s; give one number, or one for each axis", dimensions(c.Size), dimensions(from))
	}
	return cropCentre(in[0], c.Size.Along(len(from)))
}

func cropCentre(x node, size []int) (node, error) {
	start, shape := make([]int, len(x.Shape)), slices.Clone(x.Shape)
	for axis, length := range size {
		if length > x.Shape[1+axis] {
			return nil, fmt.Errorf("cannot cut %s out of %s; use a smaller size", dimensions(size), dimensions(x.Shape[1:1+len(size)]))
		}
		start[1+axis], shape[1+axis] = (x.Shape[1+axis]-length)/2, length
	}
	return x.Slice(start, shape), nil
}
