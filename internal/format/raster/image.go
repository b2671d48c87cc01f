package raster

import (
	"fmt"
	"image"
	"image/color"

	"github.com/pipe/pipe/internal/tensor"
)

// FromImage copies what one of Go's decoders gave into dst, which has the type that the file's header declares.
// Those decoders widen grey and RGB to RGBA, and that is undone here.
func FromImage(dst tensor.Tensor, m image.Image) error {
	if m.Bounds() != image.Rect(0, 0, dst.Shape[1], dst.Shape[0]) {
		return Damaged(fmt.Errorf("its headers give the sizes %v and %v", dst.Shape[:2], m.Bounds().Max))
	}
	switch m := m.(type) {
	case *image.Gray:
		return fromRows(dst, m.Pix, m.Stride, 1, tensor.Uint8)
	case *image.Paletted:
		return fromRows(dst, m.Pix, m.Stride, 1, tensor.Uint8)
	case *image.Gray16:
		return fromRows(dst, m.Pix, m.Stride, 1, tensor.Uint16)
	case *image.RGBA: // Decoders use the premultiplied types only for opaque images.
		return fromRows(dst, m.Pix, m.Stride, 4, tensor.Uint8)
	case *image.NRGBA:
		return fromRows(dst, m.Pix, m.Stride, 4, tensor.Uint8)
	case *image.RGBA64:
		return fromRows(dst, m.Pix, m.Stride, 4, tensor.Uint16)
	case *image.NRGBA64:
		return fromRows(dst, m.Pix, m.Stride, 4, tensor.Uint16)
	case *image.CMYK:
		if dst.Shape[2] == 3 {
			FromCMYK(dst, tensor.Of(m.Pix, dst.Shape.With(2, 4)...))
			return nil
		}
	case *image.YCbCr:
		if dst.Shape[2] == 3 {
			fromYCbCr(dst.Data, m)
			return nil
		}
	}
	return errOtherPixels(dst.Type)
}

func errOtherPixels(declared tensor.Type) error {
	return Damaged(fmt.Errorf("its pixels are not the %v that its header declares", declared))
}

func fromRows(dst tensor.Tensor, pixels []byte, stride, channels int, dtype tensor.DType) error {
	if dst.DType != dtype || dst.Shape[2] > channels {
		return errOtherPixels(dst.Type)
	}
	picks := []int{0, 1, 2, 3}[:dst.Shape[2]]
	if len(picks) == 2 {
		picks[1] = 3
	}
	for y := range dst.Shape[0] {
		if row := dst.Row(y); len(picks) == channels && dtype == tensor.Uint8 {
			copy(row.Data, pixels[y*stride:])
		} else {
			pick(row, pixels[y*stride:], channels, picks, true)
		}
	}
	return nil
}

func fromYCbCr(dst []byte, m *image.YCbCr) {
	columns := make([]int, m.Rect.Dx())
	for x := range columns {
		columns[x] = m.COffset(x, 0)
	}
	for y := range m.Rect.Dy() {
		luma, cb, cr := m.Y[m.YOffset(0, y):], m.Cb[m.COffset(0, y):], m.Cr[m.COffset(0, y):]
		for x, column := range columns {
			dst[0], dst[1], dst[2] = color.YCbCrToRGB(luma[x], cb[column], cr[column])
			dst = dst[3:]
		}
	}
}
