package synthetic

import (
	"context"
	"math"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// shapes draws at most one figure on each image. A class is a combination of an outline and a tint.
// A model learns the tints within a few steps, and needs longer for the outlines.
type shapes struct {
	Count int `spec:"count,required" min:"1" doc:"Number of images."`
	Size  int `spec:"size" default:"64" min:"4" max:"4096" doc:"Their height and width."`
	Depth int `spec:"depth" min:"4" max:"1024" doc:"Makes grey volumes of this depth in their place, with the fields image and mask. Each holds a ball, of class 1, and a box, of class 2."`
}

var tints = [...]string{"red", "green", "blue"}

// Each outline lies inside the unit circle.
var outlines = [...]struct {
	name     string
	contains func(x, y float64) bool
}{
	{"disc", func(x, y float64) bool { return x*x+y*y <= 0.8 }},
	{"triangle", func(x, y float64) bool { return y >= -0.5 && y+math.Sqrt(3)*math.Abs(x) <= 1 }},
	{"cross", func(x, y float64) bool {
		x, y = math.Abs(x), math.Abs(y)
		return x <= 0.25 && y <= 0.95 || y <= 0.25 && x <= 0.95
	}},
}

func (s *shapes) Open(env source.Env) source.Source {
	if s.Depth > 0 {
		return openSolids(env, s.Count, [3]int{s.Depth, s.Size, s.Size})
	}
	info := source.Info{Len: s.Count, Classes: []string{"background"}, Fields: []sample.Field{
		{Name: "image", Type: tensor.Type{DType: tensor.Uint8, Shape: tensor.Shape{s.Size, s.Size, 3}}},
		{Name: "mask", Type: tensor.Type{DType: tensor.Uint8, Shape: tensor.Shape{s.Size, s.Size, 1}}},
		{Name: "label", Type: source.LabelType},
	}}
	for _, outline := range outlines {
		for _, tint := range tints {
			info.Classes = append(info.Classes, tint+" "+outline.name)
		}
	}
	return &drawings{info: info, size: s.Size, key: env.Key}
}

// drawings needs no state for reading, so it is its own reader.
type drawings struct {
	info source.Info
	size int
	key  random.Key
}

func (d *drawings) Info() source.Info                                { return d.info }
func (d *drawings) NewReader(context.Context) (source.Reader, error) { return d, nil }
func (d *drawings) Close() error                                     { return nil }

func (d *drawings) Read(at source.Address, into *sample.Sample) error {
	buffer := func(i int) []byte { return into.Fields[i].Make(d.info.Fields[i].Type).Data }
	key := d.key.With(at.Index)
	class := int(key.Float64(0) * float64(len(d.info.Classes)))
	tensor.View[int64](buffer(2))[0] = int64(class)
	if into.Fields[0].Unwanted && into.Fields[1].Unwanted {
		return nil
	}
	mask := buffer(1)
	clear(mask)
	if class > 0 {
		d.drawMask(mask, class, key.With(0))
	}
	paint(buffer(0), mask, class, key.With(1))
	return nil
}

// drawMask marks a figure of random size, place and angle, which lies wholly inside the image.
func (d *drawings) drawMask(mask []byte, class int, key random.Key) {
	size := float64(d.size)
	radius := size * (0.25 + 0.17*key.Float64(0))
	top, left := (size-2*radius)*key.Float64(1), (size-2*radius)*key.Float64(2)
	sin, cos := math.Sincos(2 * math.Pi * key.Float64(3))
	contains := outlines[(class-1)/len(tints)].contains
	for y := int(top); y < min(int(top+2*radius)+1, d.size); y++ {
		for x := int(left); x < min(int(left+2*radius)+1, d.size); x++ {
			u, v := (float64(x)+0.5-left)/radius-1, (float64(y)+0.5-top)/radius-1
			if contains(u*cos-v*sin, u*sin+v*cos) {
				mask[y*d.size+x] = byte(class)
			}
		}
	}
}

// paint colours the figure and its darker background, and adds up to 63 of noise to each value.
func paint(image, mask []byte, class int, key random.Key) {
	var ground, figure [3]byte
	for c := range 3 {
		ground[c], figure[c] = byte(60*key.Float64(c)), byte(40+70*key.Float64(3+c))
	}
	figure[(class+len(tints)-1)%len(tints)] += 80
	noise := key.With(0)
	for i, m := range mask {
		colour, bits := &ground, noise.Uint64(i)
		if m != 0 {
			colour = &figure
		}
		pixel := image[3*i : 3*i+3]
		pixel[0], pixel[1], pixel[2] = colour[0]+byte(bits)>>2, colour[1]+byte(bits>>8)>>2, colour[2]+byte(bits>>16)>>2
	}
}
