package tiff

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

// convertColours turns the stored samples into grey in which zero is black, or RGB, with unpremultiplied alpha.
// They are in dst already, unless they are CMYK.
func (m *Image) convertColours(dst, stored tensor.Tensor) error {
	l, d := m.layout, m.directory
	if l.format == unsigned && l.bits == 64 && slices.Min(tensor.View[int64](stored.Data)) < 0 {
		return errors.New("the TIFF holds uint64 values too large for int64")
	}
	switch {
	case l.photometric == whiteIsZero && l.format == unsigned && l.bits < 64:
		l.invert(dst)
	case l.photometric == cmyk:
		raster.FromCMYK(dst, stored)
	case l.photometric == yCbCr && (l.compression != jpegCoded || l.planes > 1):
		fromYCbCr(dst, d.fractions(tagLumaWeights, 0.299, 0.587, 0.114), d.fractions(tagReferenceLevels, 0, 255, 128, 255, 128, 255))
	}
	if extra := d.ints(tagExtraSamples, l.samples); len(extra) > 0 && extra[0] == premultipliedAlpha && len(extra) < dst.Shape[2] {
		l.divideByAlpha(dst, dst.Shape[2]-len(extra))
	}
	return d.err
}

// invert subtracts each pixel's first sample from white. White is all ones, so that is an exclusive or.
func (l *layout) invert(t tensor.Tensor) {
	size, white := t.DType.Size(), l.white()
	for pixel := range slices.Chunk(t.Data, l.samples*size) {
		for b := range size {
			pixel[b] ^= byte(white >> (8 * b))
		}
	}
}

// divideByAlpha undoes the premultiplying of the channels before alpha.
func (l *layout) divideByAlpha(t tensor.Tensor, alpha int) {
	opaque := raster.White(t.DType)
	if l.format == unsigned {
		opaque = float64(l.white())
	}
	raster.MapPixels(t, t, func(out, in []float64) {
		copy(out, in)
		for c := 0; c < alpha && in[alpha] > 0; c++ {
			out[c] = in[c] * opaque / in[alpha]
		}
	})
}

// fromYCbCr converts in place. The weights are red's, green's and blue's shares of the luma; the levels are the stored
// values of each channel's zero and full scale.
func fromYCbCr(t tensor.Tensor, weights, levels []float64) {
	raster.MapPixels(t, t, func(out, in []float64) {
		luma := (in[0] - levels[0]) * 255 / (levels[1] - levels[0])
		blue := luma + (2-2*weights[2])*(in[1]-levels[2])*127/(levels[3]-levels[2])
		red := luma + (2-2*weights[0])*(in[2]-levels[4])*127/(levels[5]-levels[4])
		out[0], out[1], out[2] = red, (luma-weights[0]*red-weights[2]*blue)/weights[1], blue
	})
}

// upsample gives each pixel its own chroma. A chunk holds units of several lumas, row by row, and then one Cb and Cr.
func (d *Decoder) upsample(l *layout, c chunk, stored io.Reader) (io.Reader, error) {
	units := d.coded.Bytes(l.chunkBytes(c.rows))
	if _, err := io.ReadFull(stored, units); err != nil {
		return nil, err
	}
	lumas, across := l.unitHeight*l.unitWidth, divideUp(l.chunkWidth, l.unitWidth)
	pixels := d.expanded.Bytes(c.rows * l.rowBytes())[:0]
	for y := range c.rows {
		for x := range l.chunkWidth {
			unit := units[(y/l.unitHeight*across+x/l.unitWidth)*(lumas+2):]
			pixels = append(pixels, unit[y%l.unitHeight*l.unitWidth+x%l.unitWidth], unit[lumas], unit[lumas+1])
		}
	}
	return bytes.NewReader(pixels), nil
}
