package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/png"
	"slices"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/format/tiff"
	"github.com/pipe/pipe/internal/tensor"
)

const (
	pngSignature = "\x89PNG\r\n\x1a\n"
	pngPaletted  = 3
)

// pngColourTypes gives PNG's colour type for each number of channels, from 1.
var pngColourTypes = []byte{0, 4, 2, 6}

// openPNG reads the header itself, since image/png tells neither the file's channels nor its orientation.
func openPNG(data []byte, fileSize int) (opened, error) {
	chunks, err := leadingChunks(data)
	if err != nil {
		return opened{}, err
	}
	header := chunks["IHDR"]
	if len(header) < 10 {
		return opened{}, raster.Damaged(errors.New("the PNG has no header"))
	}
	bits, dtype, channels := int(header[8]), tensor.Uint8, slices.Index(pngColourTypes, header[9])+1
	m := opened{decode: func(dst tensor.Tensor, _ image.Rectangle) error { return decodePNG(dst, data) }}
	if header[9] == pngPaletted {
		channels, m.Palette = 1, pngPalette(chunks["PLTE"], chunks["tRNS"])
	} else if bits == 16 {
		dtype = tensor.Uint16
	}
	if exif := chunks["eXIf"]; exif != nil {
		m.Orientation = tiff.Orientation(bytes.NewReader(exif))
	}
	m.Type, err = copiedType("PNG", dtype, int(binary.BigEndian.Uint32(header[4:])), int(binary.BigEndian.Uint32(header)), channels)
	if err != nil {
		return opened{}, err
	}
	return m, raster.CheckExpansion(m.Shape.Size()*max(bits, 1)/8, fileSize, raster.DeflateRatio)
}

// leadingChunks returns the chunks before the pixels that affect decoding.
func leadingChunks(data []byte) (map[string][]byte, error) {
	const head, checksum = 8, 4
	chunks := map[string][]byte{}
	for at := len(pngSignature); at+head <= len(data); {
		name, end := string(data[at+4:at+head]), at+head+int(binary.BigEndian.Uint32(data[at:]))
		if name == "IDAT" {
			return chunks, nil
		}
		if end <= len(data) && chunks[name] == nil && slices.Contains([]string{"IHDR", "PLTE", "tRNS", "eXIf"}, name) {
			chunks[name] = data[at+head : end]
		}
		at = end + checksum
	}
	return nil, raster.ErrCutOff
}

func pngPalette(colours, alphas []byte) []byte {
	palette := opaquePalette(colours)
	for i := range min(len(palette)/4, len(alphas)) {
		palette[4*i+3] = alphas[i]
	}
	return palette
}

func decodePNG(dst tensor.Tensor, data []byte) error {
	m, err := png.Decode(bytes.NewReader(data))
	if errors.Is(err, png.FormatError("not enough pixel data")) {
		return raster.ErrCutOff
	} else if err != nil {
		return raster.Damaged(err)
	}
	return raster.FromImage(dst, m)
}
