package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"

	"golang.org/x/image/webp"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/internal/tensor"
)

const (
	webpFirstChunk = 12
	webpChunkHead  = 8  // a name and a length
	webpLeastBytes = 25 // up to the end of a lossless image's header

	// The flags of the chunk VP8X. The chunk VP8L has the same bit for alpha, in its fifth byte.
	webpAnimated = 1 << 1
	webpHasEXIF  = 1 << 3
	webpHasAlpha = 1 << 4

	// A few bytes can describe a plain image of any size, so only large images have to be in proportion to their files.
	webpFreePixels = 1 << 24
	webpBestRatio  = 1 << 16
)

func openWebP(data []byte, fileSize int) (m opened, err error) {
	if len(data) < webpLeastBytes {
		return opened{}, raster.ErrCutOff
	}
	var flags byte
	if body := data[webpFirstChunk+webpChunkHead:]; hasAt(data, webpFirstChunk, "VP8X") {
		flags = body[0]
	} else if hasAt(data, webpFirstChunk, "VP8L") {
		flags = body[4] & webpHasAlpha
	}
	if flags&webpAnimated != 0 {
		return opened{}, errors.New("an animated WebP cannot be read; convert it to PNG")
	}
	if flags&webpHasEXIF != 0 {
		if len(data) < fileSize { // EXIF comes after the pixels.
			return opened{}, raster.ErrCutOff
		}
		m.Orientation = tiff.Orientation(bytes.NewReader(bytes.TrimPrefix(webpChunk(data, "EXIF"), []byte("Exif\x00\x00"))))
	}
	config, err := webp.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return opened{}, raster.Damaged(err)
	}
	channels := 3
	if flags&webpHasAlpha != 0 {
		channels = 4
	}
	if m.Type, err = copiedType("WebP", tensor.Uint8, config.Height, config.Width, channels); err != nil {
		return opened{}, err
	}
	m.decode = func(dst tensor.Tensor, _ image.Rectangle) error { return decodeWebP(dst, data) }
	return m, raster.CheckExpansion(config.Height*config.Width-webpFreePixels, fileSize, webpBestRatio)
}

// webpChunk returns the contents of the first chunk of that name, or nil.
func webpChunk(data []byte, name string) []byte {
	for at := webpFirstChunk; at+webpChunkHead <= len(data); {
		size := int(binary.LittleEndian.Uint32(data[at+4:]))
		if body := data[at+webpChunkHead:]; hasAt(data, at, name) {
			return body[:min(size, len(body))]
		}
		at += webpChunkHead + size + size%2
	}
	return nil
}

func decodeWebP(dst tensor.Tensor, data []byte) error {
	decoded, err := webp.Decode(bytes.NewReader(data))
	if err != nil {
		return raster.Damaged(err)
	}
	whole := decoded.Bounds() == image.Rect(0, 0, dst.Shape[1], dst.Shape[0])
	if m, ok := decoded.(*image.YCbCr); ok && whole && dst.Shape[2] == 3 {
		fromVideoColours(dst, m)
	} else if m, ok := decoded.(*image.NYCbCrA); ok && whole && dst.Shape[2] == 4 {
		fromVideoColours(dst, &m.YCbCr)
		for i := range dst.Shape[0] * dst.Shape[1] {
			dst.Data[4*i+3] = m.A[i/dst.Shape[1]*m.AStride+i%dst.Shape[1]]
		}
	} else {
		return raster.FromImage(dst, decoded)
	}
	return nil
}

// fromVideoColours writes a lossy WebP's pixels to the first three channels of dst. Unlike a JPEG's, which package
// color assumes, its luma runs from 16 to 235 (ITU-R BT.601). Chroma has half the size, and is interpolated.
func fromVideoColours(dst tensor.Tensor, m *image.YCbCr) {
	height, width, out := dst.Shape[0], dst.Shape[1], dst.Data
	// taps gives the nearest and the next nearest chroma sample of pixel i of n.
	taps := func(i, n int) (near, far int) { return i / 2, min(max(i/2+2*(i%2)-1, 0), (n-1)/2) }
	// level rounds a value that has 16 bits after the point.
	level := func(v int) byte { return byte(min(max((v+1<<15)>>16, 0), 255)) }
	for y := range height {
		nearRow, farRow := taps(y, height)
		for x := range width {
			near, far := taps(x, width)
			chroma := func(plane []byte) int {
				a, b := plane[nearRow*m.CStride:], plane[farRow*m.CStride:]
				return (9*int(a[near])+3*int(a[far])+3*int(b[near])+int(b[far])+8)/16 - 128
			}
			luma, cb, cr := 76309*(int(m.Y[y*m.YStride+x])-16), chroma(m.Cb), chroma(m.Cr)
			out[0], out[1], out[2] = level(luma+104597*cr), level(luma-25675*cb-53279*cr), level(luma+132201*cb)
			out = out[dst.Shape[2]:]
		}
	}
}
