package jpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

// Signature is how a JPEG file starts.
const Signature = "\xff\xd8\xff"

// The markers that matter here. Each follows a byte of 0xff.
const (
	firstFrame          = 0xc0
	extendedFrame       = 0xc1
	progressiveFrame    = 0xc2
	defineHuffmanTables = 0xc4
	arithmetic          = 0xcc
	lastFrame           = 0xcf
	firstRestart        = 0xd0
	startOfImage        = 0xd8
	endOfImage          = 0xd9
	startOfScan         = 0xda
	restartInterval     = 0xdd
	exifSegment         = 0xe1
)

// maxProgressivePixels is lower than the general limit, because all coefficients are held at once, in up to 16 bytes a pixel.
const maxProgressivePixels = raster.MaxPixels / 4

// Header is what comes before a JPEG's pixels.
type Header struct {
	tensor.Type        // grey or RGB
	EXIF        []byte // a TIFF structure, within the file's bytes; nil if there is none
	components  int
	size        int // bytes before the coded blocks
}

// ReadHeader parses the start of a file. If that does not reach the pixels, the error is raster.ErrCutOff.
func ReadHeader(data []byte) (Header, error) {
	var h Header
	for {
		marker, body, rest, err := nextSegment(data[h.size:])
		h.size = len(data) - len(rest)
		switch {
		case err != nil:
			return h, err
		case marker == startOfScan && h.components > 0:
			return h, nil
		case marker == startOfScan || marker == endOfImage:
			return h, raster.Damaged(errors.New("the JPEG holds no image"))
		case marker == exifSegment && h.EXIF == nil:
			if exif, ok := bytes.CutPrefix(body, []byte("Exif\x00\x00")); ok {
				h.EXIF = exif
			}
		case marker >= firstFrame && marker <= lastFrame && marker != defineHuffmanTables && marker != arithmetic:
			if err := h.readFrame(marker, body); err != nil {
				return h, err
			}
		}
	}
}

// nextSegment skips stray bytes, as decoders do.
func nextSegment(data []byte) (marker byte, body, rest []byte, err error) {
	for ; len(data) >= 4; data = data[1:] {
		marker = data[1]
		if data[0] != 0xff || marker == 0xff || marker <= 1 || marker >= firstRestart && marker <= startOfImage {
			continue
		}
		end := 2 + max(int(binary.BigEndian.Uint16(data[2:])), 2)
		if end > len(data) {
			break
		}
		return marker, data[4:end], data[end:], nil
	}
	return 0, nil, nil, raster.ErrCutOff
}

func (h *Header) readFrame(marker byte, body []byte) (err error) {
	if len(body) < 6 || h.components > 0 {
		return raster.Damaged(errors.New("the JPEG's frame header is short or repeated"))
	}
	if bits := body[0]; bits != 8 {
		return fmt.Errorf("a JPEG of %d bits cannot be read; convert it to TIFF or PNG", bits)
	}
	if h.components = int(body[5]); h.components != 1 && h.components != 3 && h.components != 4 {
		return raster.Damaged(fmt.Errorf("the JPEG has %d components", h.components))
	}
	h.Type, err = raster.NewType(tensor.Uint8, int(binary.BigEndian.Uint16(body[1:])), int(binary.BigEndian.Uint16(body[3:])), min(h.components, 3))
	if err == nil && marker%4 == progressiveFrame%4 && h.Shape[0]*h.Shape[1] > maxProgressivePixels {
		return fmt.Errorf("a progressive JPEG of %d×%d is over the limit of %d pixels; save it as baseline", h.Shape[0], h.Shape[1], maxProgressivePixels)
	}
	return err
}
