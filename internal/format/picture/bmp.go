package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/color"
	"math"
	"slices"

	"golang.org/x/image/bmp"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

// The offsets of two fields of a BMP's header, and the length of the kind of header that knows no alpha.
const (
	bmpHeaderSizeAt = 14
	bmpBitsAt       = 28
	bmpPlainHeader  = 40
)

// isBMP also checks the header's length, since many a text starts with BM.
func isBMP(head []byte) bool {
	return hasAt(head, 0, "BM") && len(head) >= bmpHeaderSizeAt+4 &&
		slices.Contains([]uint32{12, 16, 40, 52, 56, 64, 108, 124}, binary.LittleEndian.Uint32(head[bmpHeaderSizeAt:]))
}

func openBMP(data []byte, fileSize int) (m opened, err error) {
	config, err := bmp.DecodeConfig(bytes.NewReader(data))
	if errors.Is(err, bmp.ErrUnsupported) {
		return opened{}, errors.New("a BMP that is compressed, has 16 bits a pixel or has an unusual header cannot be read; convert it to PNG")
	} else if err != nil {
		return opened{}, raster.Damaged(err)
	}
	bits, channels := int(binary.LittleEndian.Uint16(data[bmpBitsAt:])), 3
	if palette, ok := config.ColorModel.(color.Palette); ok {
		channels = 1
		for _, entry := range palette {
			r, g, b, _ := entry.RGBA()
			m.Palette = append(m.Palette, byte(r), byte(g), byte(b), math.MaxUint8)
		}
	} else if bits == 32 && data[bmpHeaderSizeAt] > bmpPlainHeader {
		channels = 4
	}
	if m.Type, err = copiedType("BMP", tensor.Uint8, config.Height, config.Width, channels); err != nil {
		return opened{}, err
	}
	m.decode = func(dst tensor.Tensor, _ image.Rectangle) error {
		decoded, err := bmp.Decode(bytes.NewReader(data))
		if err != nil {
			return raster.Damaged(err)
		}
		return raster.FromImage(dst, decoded)
	}
	return m, raster.CheckExpansion(config.Height*config.Width*bits/8, fileSize, 1)
}
