package op

import (
	"math"

	"github.com/pipe/pipe/internal/kernel/adjust"
	"github.com/pipe/pipe/internal/kernel/resample"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// augmentation is one of the changes that rand_augment draws from. Its strength s runs from -1 to 1.
type augmentation struct {
	name     string // torchvision's
	move     func(m image, s float64) resample.Affine
	recolour func(p *adjust.Picture, s float64)
}

var augmentations = [...]augmentation{
	{name: "Identity"},
	// A shear holds the image's corner still, which lies half a pixel before the first centre.
	{name: "ShearX", move: func(_ image, s float64) resample.Affine {
		return resample.Affine{YY: 1, XX: 1, XY: 0.3 * s, X: 0.15 * s}
	}},
	{name: "ShearY", move: func(_ image, s float64) resample.Affine {
		return resample.Affine{YY: 1, XX: 1, YX: 0.3 * s, Y: 0.15 * s}
	}},
	{name: "TranslateX", move: func(m image, s float64) resample.Affine {
		return resample.Affine{YY: 1, XX: 1, X: -translation(m.width, s)}
	}},
	{name: "TranslateY", move: func(m image, s float64) resample.Affine {
		return resample.Affine{YY: 1, XX: 1, Y: -translation(m.height, s)}
	}},
	{name: "Rotate", move: func(m image, s float64) resample.Affine {
		sin, cos := math.Sincos(s * math.Pi / 6)
		y, x := float64(m.height-1)/2, float64(m.width-1)/2
		return resample.Affine{YY: cos, YX: sin, Y: y - cos*y - sin*x, XY: -sin, XX: cos, X: x + sin*y - cos*x}
	}},
	{name: "Brightness", recolour: func(p *adjust.Picture, s float64) { p.Brightness(1 + 0.9*s) }},
	{name: "Color", recolour: func(p *adjust.Picture, s float64) { p.Saturation(1 + 0.9*s) }},
	{name: "Contrast", recolour: func(p *adjust.Picture, s float64) { p.Contrast(1 + 0.9*s) }},
	{name: "Sharpness", recolour: func(p *adjust.Picture, s float64) { p.Sharpness(1 + 0.9*s) }},
	{name: "Posterize", recolour: func(p *adjust.Picture, s float64) { p.Posterize(8 - int(math.Round(4*math.Abs(s)))) }},
	{name: "Solarize", recolour: func(p *adjust.Picture, s float64) { p.Solarize(float32(1 - math.Abs(s))) }},
	{name: "AutoContrast", recolour: func(p *adjust.Picture, _ float64) { p.AutoContrast() }},
	{name: "Equalize", recolour: func(p *adjust.Picture, _ float64) { p.Equalize() }},
}

// translation is a whole number of pixels along an axis of n. AutoAugment moved images of 331 pixels by up to 150.
func translation(n int, s float64) float64 { return math.Trunc(150.0 / 331 * float64(n) * s) }

// mover makes one move after another, between two buffers.
type mover struct {
	fill    float64
	image   image
	blank   []byte
	row     sample.Scratch
	buffers [2]sample.Scratch
	next    int
}

// start prepares for images of a type. It sizes both buffers, so that no later draw allocates.
func (m *mover) start(t tensor.Type) {
	m.image, _ = imageOf(t) // The op's output has checked it.
	m.blank, m.next = m.row.Bytes(m.image.width*m.image.pixel()), 0
	sample.Fill(m.blank, t.DType, m.fill)
	for i := range m.buffers {
		m.buffers[i].Bytes(t.Bytes())
	}
}

// move returns memory that stays valid until the next move but one.
func (m *mover) move(src []byte, from resample.Affine) []byte {
	dst := m.buffers[m.next].Bytes(len(src))
	m.next = 1 - m.next
	if len(src) > 0 {
		from.Move(dst, src, m.blank, m.image.width, m.image.pixel())
	}
	return dst
}
