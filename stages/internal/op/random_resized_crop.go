package op

import (
	"fmt"
	"math"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomResizedCrop struct {
	Size  schema.Size2D `spec:"size,required" min:"1" doc:"Height and width of the result."`
	Scale []float64     `spec:"scale" default:"[0.08, 1]" above:"0" max:"1" doc:"The least and greatest share of the area."`
	Ratio []float64     `spec:"ratio" default:"[3/4, 4/3]" above:"0" doc:"The least and greatest width over height."`
	Sampling
	Target
}

func (*randomResizedCrop) traits() trait { return isRandom | isGeometric | needsSameSize }

func (c *randomResizedCrop) output(in sample.Field) (tensor.Type, error) {
	if err := checkScaleAndRatio(c.Scale, c.Ratio); err != nil {
		return tensor.Type{}, err
	}
	return withSize(c.sampled(in), c.Size)
}

func checkScaleAndRatio(scale, ratio []float64) error {
	for _, r := range [][]float64{scale, ratio} {
		if len(r) != 2 || r[0] > r[1] {
			return fmt.Errorf("needs scale and ratio as [least, greatest], got %v", r)
		}
	}
	return nil
}

func (c *randomResizedCrop) newNode(in sample.Field) node {
	return newResizeNode(c.interpolates(in.Name), c.window, nil)
}

// window draws crops until one fits, as torchvision does. After ten attempts it takes the largest central crop whose
// aspect ratio is in range.
func (c *randomResizedCrop) window(m image, key random.Key) (ys, xs interval) {
	height, width := float64(m.height), float64(m.width)
	for attempt := range 10 {
		draw := key.With(attempt)
		area := height * width * (c.Scale[0] + (c.Scale[1]-c.Scale[0])*draw.Float64(0))
		ratio := c.Ratio[0] * math.Pow(c.Ratio[1]/c.Ratio[0], draw.Float64(1))
		if h, w := math.Round(math.Sqrt(area/ratio)), math.Round(math.Sqrt(area*ratio)); h >= 1 && h <= height && w >= 1 && w <= width {
			return interval{between(0, m.height-int(h), draw.Float64(2)), int(h)}, interval{between(0, m.width-int(w), draw.Float64(3)), int(w)}
		}
	}
	h := int(max(math.Round(min(height, width/c.Ratio[0])), 1))
	w := int(max(math.Round(min(width, height*c.Ratio[1])), 1))
	return interval{(m.height - h) / 2, h}, interval{(m.width - w) / 2, w}
}
