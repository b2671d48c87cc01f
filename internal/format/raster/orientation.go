package raster

import (
	"image"

	"github.com/pipe/pipe/internal/tensor"
)

// Orientation is EXIF's number, 1 to 8, for how stored pixels must be turned and mirrored to stand upright.
// Any other number leaves them alone.
type Orientation int

// Upright reports whether there is nothing to do.
func (o Orientation) Upright() bool { return o < 2 || o > 8 }

// Transposes reports whether height and width swap.
func (o Orientation) Transposes() bool { return o >= 5 && o <= 8 }

func (o Orientation) reversesColumns() bool { return o == 2 || o == 3 || o == 7 || o == 8 }
func (o Orientation) reversesRows() bool    { return o == 3 || o == 4 || o == 6 || o == 7 }

// Type gives the type of an image once it stands upright.
func (o Orientation) Type(t tensor.Type) tensor.Type {
	if o.Transposes() {
		t.Shape = tensor.Shape{t.Shape[1], t.Shape[0], t.Shape[2]}
	}
	return t
}

// Stored gives where a part of the upright image lies in the stored one, which has type t.
func (o Orientation) Stored(part image.Rectangle, t tensor.Type) image.Rectangle {
	if o.Transposes() {
		part = image.Rect(part.Min.Y, part.Min.X, part.Max.Y, part.Max.X)
	}
	if o.reversesColumns() {
		part.Min.X, part.Max.X = t.Shape[1]-part.Max.X, t.Shape[1]-part.Min.X
	}
	if o.reversesRows() {
		part.Min.Y, part.Max.Y = t.Shape[0]-part.Max.Y, t.Shape[0]-part.Min.Y
	}
	return part
}

// Apply writes src, upright, to dst.
func (o Orientation) Apply(dst, src tensor.Tensor) {
	pixel := src.Shape[2] * src.DType.Size()
	start, down, right := 0, src.Shape[1]*pixel, pixel // byte offsets in src: of dst's first pixel, and of one step in dst
	if o.reversesColumns() {
		start, right = down-pixel, -right
	}
	if o.reversesRows() {
		start, down = start+len(src.Data)-down, -down
	}
	if o.Transposes() {
		down, right = right, down
	}
	out := dst.Data
	for y := range dst.Shape[0] {
		for x := range dst.Shape[1] {
			out = out[copy(out, src.Data[start+y*down+x*right:][:pixel]):]
		}
	}
}
