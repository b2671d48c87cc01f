package op

import (
	"math"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type randomErasing struct {
	Scale []float64 `spec:"scale" default:"[0.02, 1/3]" min:"0" max:"1" doc:"The least and greatest share of the area."`
	Ratio []float64 `spec:"ratio" default:"[0.3, 3.3]" above:"0" doc:"The least and greatest height over width."`
	Fill  fill      `spec:"fill" default:"0" doc:"The value of the erased pixels: a number, or one for each field."`
	Chance
	Target
}

func (*randomErasing) traits() trait { return isRandom | needsSameSize }

func (e *randomErasing) prepare(s site) bool {
	e.Fill.checkNames(s)
	return true
}

func (e *randomErasing) output(in sample.Field) (tensor.Type, error) {
	if err := checkScaleAndRatio(e.Scale, e.Ratio); err != nil {
		return tensor.Type{}, err
	}
	if err := e.Fill.checkType(in.Name, in.Type.DType); err != nil {
		return tensor.Type{}, err
	}
	return sameImage(in.Type)
}

func (e *randomErasing) outputRange(s site, in sample.Range) sample.Range {
	return (&Padding{e.Fill}).outputRange(s, in)
}

func (e *randomErasing) newNode(in sample.Field) node {
	return &eraseNode{options: e, fill: e.Fill.of(in.Name)}
}

// region draws rectangles until one is smaller than the image both ways, as torchvision does. After ten attempts it
// gives an empty one.
func (e *randomErasing) region(m image, key random.Key) (ys, xs interval) {
	height, width := float64(m.height), float64(m.width)
	for attempt := range 10 {
		draw := key.With(attempt)
		area := height * width * uniform(e.Scale[0], e.Scale[1], draw)
		ratio := e.Ratio[0] * math.Pow(e.Ratio[1]/e.Ratio[0], draw.Float64(1))
		if h, w := math.Round(math.Sqrt(area*ratio)), math.Round(math.Sqrt(area/ratio)); h < height && w < width {
			return interval{between(0, m.height-int(h), draw.Float64(2)), int(h)}, interval{between(0, m.width-int(w), draw.Float64(3)), int(w)}
		}
	}
	return interval{}, interval{}
}

type eraseNode struct {
	rowwise
	options *randomErasing
	fill    float64
	ys, xs  interval
}

func (e *eraseNode) bind(b binding) error {
	e.start(b, e)
	e.ys, e.xs = e.options.region(e.from, b.key)
	return nil
}

func (e *eraseNode) row(dst []byte, y, x int) []byte {
	values, pixel := e.in.read(dst, e.from.at(y, x)), e.from.pixel()
	first, end := max(e.xs.first-x, 0), min(e.xs.first+e.xs.n-x, len(dst)/pixel)
	if y < e.ys.first || y >= e.ys.first+e.ys.n || first >= end {
		return values
	}
	copyResult(dst, values)
	sample.Fill(dst[first*pixel:end*pixel], e.in.DType, e.fill)
	return dst
}
