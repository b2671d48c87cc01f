package op

import (
	"fmt"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomCrop struct {
	Size   schema.Size2D `spec:"size,required" min:"1" doc:"Height and width of the result."`
	Border schema.Size2D `spec:"padding" default:"0" min:"0" max:"1000000" doc:"Rows and columns added on each side first."`
	Padding
	Target
}

func (*randomCrop) traits() trait { return isRandom | isGeometric | needsSameSize }

func (c *randomCrop) prepare(s site) bool {
	c.Fill.checkNames(s)
	return true
}

func (c *randomCrop) output(in sample.Field) (tensor.Type, error) {
	m, err := imageOf(in.Type)
	if err != nil {
		return tensor.Type{}, err
	}
	if m.height != tensor.Unknown && m.height+2*c.Border.H < c.Size.H || m.width != tensor.Unknown && m.width+2*c.Border.W < c.Size.W {
		return tensor.Type{}, fmt.Errorf("cannot cut [%d, %d] out of %v; add padding, or resize first", c.Size.H, c.Size.W, in.Type.Shape)
	}
	if err := c.Fill.checkType(in.Name, in.Type.DType); err != nil {
		return tensor.Type{}, err
	}
	return withSize(in.Type, c.Size)
}

func (c *randomCrop) newNode(in sample.Field) node {
	return &cropNode{window: c.window, fill: c.Fill.of(in.Name)}
}

func (c *randomCrop) window(m image, key random.Key) (ys, xs interval) {
	top := between(-c.Border.H, m.height+c.Border.H-c.Size.H, key.Float64(0))
	left := between(-c.Border.W, m.width+c.Border.W-c.Size.W, key.Float64(1))
	return interval{top, c.Size.H}, interval{left, c.Size.W}
}
