package op

import (
	"fmt"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomCrop struct {
	Size   schema.Size `spec:"size,required" min:"1" doc:"The size of the result."`
	Border schema.Size `spec:"padding" default:"0" min:"0" max:"1000000" doc:"Pixels added on each side first."`
	Padding
	Target
}

func (*randomCrop) traits() trait { return isRandom | isGeometric | needsSameSize | takesVolumes }

func (c *randomCrop) prepare(s site) bool {
	c.Fill.checkNames(s)
	return true
}

func (c *randomCrop) output(in sample.Field) (tensor.Type, error) {
	size, err := sizeFor(in, "size", c.Size)
	if err != nil {
		return tensor.Type{}, err
	}
	border, err := sizeFor(in, "padding", c.Border)
	if err != nil {
		return tensor.Type{}, err
	}
	for axis, length := range in.Type.Shape[:len(size)] {
		if length != tensor.Unknown && length+2*border[axis] < size[axis] {
			return tensor.Type{}, fmt.Errorf("cannot cut %v out of %v; add padding, or resize first", tensor.Shape(size), in.Type.Shape)
		}
	}
	if err := c.Fill.checkType(in.Name, in.Type.DType); err != nil {
		return tensor.Type{}, err
	}
	return resized(in, c.Size)
}

func (c *randomCrop) newNode(in sample.Field) node {
	return &cropNode{window: c.window, planes: c.planes, fill: c.Fill.of(in.Name)}
}

func (c *randomCrop) window(m image, key random.Key) (ys, xs interval) {
	height, width := sides(c.Size)
	above, beside := sides(c.Border)
	return placeWithin(m.height, above, height, key.Float64(0)), placeWithin(m.width, beside, width, key.Float64(1))
}

func (c *randomCrop) planes(m image, key random.Key) interval {
	return placeWithin(m.depth, c.Border[0], c.Size[0], key.Float64(2))
}

// placeWithin places a part of an axis that has a border at both ends.
func placeWithin(length, border, part int, unit float64) interval {
	return interval{between(-border, length+border-part, unit), part}
}
