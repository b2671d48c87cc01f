package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"math"

	"github.com/pipe/pipe/internal/format/raster"
	"github.com/pipe/pipe/internal/tensor"
)

// isPNM recognises Netpbm's formats: P1 to P3 are PBM, PGM and PPM as text, and P4 to P6 the same in binary.
func isPNM(head []byte) bool {
	return len(head) > 2 && head[0] == 'P' && head[1] >= '1' && head[1] <= '6' && (isSpace(head[2]) || head[2] == '#')
}

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

// pnmReader reads the numbers of a Netpbm file. It keeps its first error.
type pnmReader struct {
	rest         []byte
	text, bitmap bool
	white        int
	err          error
}

func openPNM(data []byte, fileSize int) (m opened, err error) {
	kind := int(data[1] - '1')
	r := pnmReader{rest: data[2:], text: kind < 3, bitmap: kind%3 == 0, white: 1}
	width, height := r.number(false), r.number(false)
	if !r.bitmap {
		r.white = r.number(false)
	}
	switch {
	case r.err != nil:
		return opened{}, r.err
	case len(r.rest) == 0:
		return opened{}, raster.ErrCutOff
	case r.white < 1 || r.white > math.MaxUint16 || !isSpace(r.rest[0]):
		return opened{}, raster.Damaged(errors.New("its header has no greatest value from 1 to 65535"))
	}
	r.rest = r.rest[1:]
	dtype, channels, ratio := tensor.Uint8, 1, 1
	if r.white > math.MaxUint8 {
		dtype = tensor.Uint16
	}
	if r.bitmap {
		ratio = 8
	} else if kind%3 == 2 {
		channels = 3
	}
	if m.Type, err = raster.NewType(dtype, height, width, channels); err != nil {
		return opened{}, err
	}
	m.decode = func(dst tensor.Tensor, _ image.Rectangle) error { return r.decode(dst) }
	return m, raster.CheckExpansion(m.Bytes(), fileSize, ratio)
}

// number reads a decimal number, after any spaces and comments. The pixels of a bitmap need no space between them.
func (r *pnmReader) number(oneDigit bool) (n int) {
	for len(r.rest) > 0 && (isSpace(r.rest[0]) || r.rest[0] == '#') {
		skip := 1
		if r.rest[0] == '#' {
			if skip = bytes.IndexAny(r.rest, "\r\n"); skip < 0 {
				skip = len(r.rest)
			}
		}
		r.rest = r.rest[skip:]
	}
	digits := 0
	for ; digits < len(r.rest) && r.rest[digits] >= '0' && r.rest[digits] <= '9' && (digits == 0 || !oneDigit); digits++ {
		n = min(10*n+int(r.rest[digits]-'0'), math.MaxInt32)
	}
	switch {
	case digits > 0 || r.err != nil:
	case len(r.rest) == 0:
		r.err = raster.ErrCutOff
	default:
		r.err = raster.Damaged(fmt.Errorf("it has %+q where a number belongs", r.rest[:1]))
	}
	r.rest = r.rest[digits:]
	return n
}

// decode stretches values of under 8 bits to the range of uint8, and keeps others as they are.
func (r *pnmReader) decode(dst tensor.Tensor) error {
	width, rowBytes := dst.Shape[1], (dst.Shape[1]+7)/8
	stored := len(dst.Data)
	if r.bitmap {
		stored = dst.Shape[0] * rowBytes
	}
	switch {
	case r.text:
	case len(r.rest) < stored:
		return raster.ErrCutOff
	case r.white == math.MaxUint8:
		copy(dst.Data, r.rest)
		return nil
	}
	for i := range dst.Shape.Size() {
		var v int
		switch {
		case r.text:
			v = r.number(r.bitmap)
		case r.bitmap:
			v = int(r.rest[i/width*rowBytes+i%width/8]>>(7-i%width%8)) & 1
		case dst.DType == tensor.Uint16:
			v = int(binary.BigEndian.Uint16(r.rest[2*i:]))
		default:
			v = int(r.rest[i])
		}
		switch {
		case r.err != nil:
			return r.err
		case v > r.white:
			return raster.Damaged(fmt.Errorf("it holds %d, but its header allows at most %d", v, r.white))
		case dst.DType == tensor.Uint16:
			binary.LittleEndian.PutUint16(dst.Data[2*i:], uint16(v))
		case r.bitmap: // A 1 is black.
			dst.Data[i] = byte((1 - v) * math.MaxUint8)
		default:
			dst.Data[i] = byte((v*math.MaxUint8 + r.white/2) / r.white)
		}
	}
	return nil
}
