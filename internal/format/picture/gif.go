package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/gif"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

const (
	gifScreenBytes = 13 // the signature and the logical screen
	gifFrameBytes  = 10 // an image descriptor

	gifExtension      = 0x21
	gifFrame          = 0x2c
	gifGraphicControl = 0xf9

	gifBestRatio = 4096 // No LZW code stands for more pixels, and a long one takes over a byte.
)

// openGIF reads up to the first frame itself, since image/gif tells that frame's palette only by decoding it.
func openGIF(data []byte, fileSize int) (m opened, err error) {
	if len(data) < gifScreenBytes {
		return opened{}, raster.ErrCutOff
	}
	colours, rest := gifColours(data[gifScreenBytes:], data[10])
	background, transparent := data[11], false
	for len(rest) > 2 && rest[0] == gifExtension {
		if len(rest) > 6 && rest[1] == gifGraphicControl && rest[3]&1 != 0 {
			background, transparent = rest[6], true
		}
		for rest = rest[2:]; len(rest) > 0 && rest[0] != 0; { // Each block starts with its length, and an empty one is last.
			rest = rest[min(1+int(rest[0]), len(rest)):]
		}
		rest = rest[min(1, len(rest)):]
	}
	if len(rest) < gifFrameBytes {
		return opened{}, raster.ErrCutOff
	} else if rest[0] != gifFrame {
		return opened{}, raster.Damaged(errors.New("the GIF has no frame"))
	}
	own, rest := gifColours(rest[gifFrameBytes:], rest[gifFrameBytes-1])
	if len(rest) == 0 {
		return opened{}, raster.ErrCutOff
	} else if own != nil {
		colours = own
	}
	if m.Palette = opaquePalette(colours); transparent && 4*int(background) < len(m.Palette) {
		m.Palette[4*int(background)+3] = 0
	}
	height, width := int(binary.LittleEndian.Uint16(data[8:])), int(binary.LittleEndian.Uint16(data[6:]))
	if m.Type, err = copiedType("GIF", tensor.Uint8, height, width, 1); err != nil {
		return opened{}, err
	}
	m.decode = func(dst tensor.Tensor, _ image.Rectangle) error { return decodeGIF(dst, data, background) }
	return m, raster.CheckExpansion(height*width, fileSize, gifBestRatio)
}

// gifColours cuts off the table of RGB colours that flags announce, if they announce one.
func gifColours(data []byte, flags byte) (colours, rest []byte) {
	if flags&0x80 == 0 {
		return nil, data
	}
	n := min(3*2<<(flags&7), len(data))
	return data[:n], data[n:]
}

// decodeGIF draws the first frame, which may cover only a part of the image, on the background.
func decodeGIF(dst tensor.Tensor, data []byte, background byte) error {
	decoded, err := gif.Decode(bytes.NewReader(data))
	if err != nil {
		return raster.Damaged(err)
	}
	frame, ok := decoded.(*image.Paletted)
	if !ok || !frame.Rect.In(image.Rect(0, 0, dst.Shape[1], dst.Shape[0])) {
		return raster.Damaged(errors.New("the GIF's first frame lies outside it"))
	}
	for i := range dst.Data {
		dst.Data[i] = background
	}
	for y := 0; y < frame.Rect.Dy() && !frame.Rect.Empty(); y++ {
		copy(dst.Data[(frame.Rect.Min.Y+y)*dst.Shape[1]+frame.Rect.Min.X:], frame.Pix[y*frame.Stride:][:frame.Rect.Dx()])
	}
	return nil
}
