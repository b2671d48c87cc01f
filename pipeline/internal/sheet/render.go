package sheet

import (
	"image"
	"image/color"
	"math"

	"golang.org/x/image/draw"
)

// scale is the range of values that runs from black to white.
type scale struct{ low, high float64 }

// scaleOf spans the finite values of all the pictures. Bytes keep their own scale, unless they are
// so small that they must be class numbers.
func scaleOf(views []view) scale {
	const darkest = 32
	s := scale{math.Inf(1), math.Inf(-1)}
	for _, v := range views {
		shown := v.picture.colours()
		for i, value := range v.picture.values {
			if f := float64(value); i%v.picture.channels < shown && !math.IsNaN(f) && !math.IsInf(f, 0) {
				s = scale{min(s.low, f), max(s.high, f)}
			}
		}
	}
	if views[0].picture.bytes && s.high >= darkest {
		return scale{0, math.MaxUint8}
	}
	return s
}

func (s scale) shade(value float32) uint8 {
	share := (float64(value) - s.low) / (s.high - s.low)
	if math.IsNaN(share) {
		return 0
	}
	return uint8(math.Round(math.MaxUint8 * min(max(share, 0), 1)))
}

// colours is the number of channels that are shown: the first three as RGB, else the first as grey.
func (p plane) colours() int {
	if p.channels >= 3 {
		return 3
	}
	return 1
}

// render draws the view with neither side longer than side.
func (v view) render(shades scale, side int) image.Image {
	full := image.NewRGBA(image.Rect(0, 0, v.picture.width, v.picture.height))
	for y := range v.picture.height {
		for x := range v.picture.width {
			full.SetRGBA(x, y, v.colourAt(y, x, shades))
		}
	}
	longest := max(v.picture.height, v.picture.width)
	fitted := min(longest*((v.across*minCell+longest-1)/longest), v.across*side)
	out := image.NewRGBA(image.Rect(0, 0, max(v.picture.width*fitted/longest, 1), max(v.picture.height*fitted/longest, 1)))
	scaler := draw.NearestNeighbor
	if fitted < longest {
		scaler = draw.BiLinear
	}
	scaler.Scale(out, out.Rect, full, full.Rect, draw.Src, nil)
	return out
}

// colourAt tints each class but 0, and dims what lies outside the mask.
func (v view) colourAt(y, x int, shades scale) color.RGBA {
	pixel, n := v.picture.pixel(y, x), v.picture.colours()
	c := color.RGBA{shades.shade(pixel[0]), shades.shade(pixel[1%n]), shades.shade(pixel[2%n]), math.MaxUint8}
	if v.mask.values == nil {
		return c
	}
	switch class, covered := v.classAt(y, x); {
	case !covered:
		return mix(c, color.RGBA{})
	case class != 0:
		return mix(c, tints[uint(class-1)%uint(len(tints))])
	}
	return c
}

// mix is three parts of c to two of tint.
func mix(c, tint color.RGBA) color.RGBA {
	blend := func(a, b uint8) uint8 { return uint8((3*int(a) + 2*int(b)) / 5) }
	return color.RGBA{blend(c.R, tint.R), blend(c.G, tint.G), blend(c.B, tint.B), math.MaxUint8}
}

// tints are the colours of classes 1, 2, …, over and over.
var tints = [...]color.RGBA{
	{R: 255, G: 40, B: 40}, {G: 220, B: 60}, {R: 40, G: 110, B: 255}, {R: 255, G: 220},
	{R: 255, B: 255}, {G: 235, B: 235}, {R: 255, G: 130}, {R: 140, G: 60, B: 255},
	{R: 170, G: 255}, {R: 255, G: 150, B: 190}, {G: 130, B: 130}, {R: 150, G: 90, B: 30},
}
