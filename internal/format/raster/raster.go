// Package raster holds what the image formats share: the header, the limits on it, and conversions of pixels.
// An image is a tensor of shape [height, width, channels].
package raster

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// The limits on one image.
const (
	MaxPixels = 1 << 28
	MaxBytes  = 1 << 30
)

// ErrCutOff is the error of a file that ends before its image does.
var ErrCutOff = errors.New("the file is cut off or damaged: its data ends too soon")

// File is an image file, on disk or in memory. *bytes.Reader and *io.SectionReader are both one.
type File interface {
	io.ReaderAt
	Size() int64
}

// Header is what a file says of an image.
type Header struct {
	tensor.Type
	Palette     []byte // if the values are indices, the R, G, B and A of each
	Orientation Orientation
	NoData      *float64 // the value that marks a pixel without data, if the file declares one
}

// HasColorPalette reports whether the values are indices into a palette that makes them anything but the same greys.
func (h Header) HasColorPalette() bool {
	for i, v := range h.Palette {
		if i%4 < 3 && int(v) != i/4 {
			return true
		}
	}
	return false
}

// GapMarker is the value that stands for no data: the declared one, or else NaN.
func (h Header) GapMarker() float64 {
	if h.NoData == nil {
		return math.NaN()
	}
	return *h.NoData
}

// NewType gives the type of an image, if its size is within the limits.
func NewType(dtype tensor.DType, height, width, channels int) (tensor.Type, error) {
	t := tensor.Type{DType: dtype, Shape: tensor.Shape{height, width, channels}}
	switch {
	case min(height, width, channels) < 1:
		return t, fmt.Errorf("the header is damaged: it gives the size %v", t.Shape)
	case height > MaxPixels/width:
		return t, fmt.Errorf("an image of %d×%d is over the limit of %d pixels; cut it into tiles", height, width, MaxPixels)
	case t.Check() != nil || t.Bytes() > MaxBytes:
		return t, fmt.Errorf("an image of %v is over the limit of 1 GiB; cut it into tiles", t)
	}
	return t, nil
}

// DeflateRatio is the best that deflate can compress.
const DeflateRatio = 1032

// CheckExpansion refuses a header that promises more bytes than the stored ones could expand to, at the
// best ratio that their compression can reach. A few bytes thus cannot cause a large allocation.
func CheckExpansion(promised, stored, ratio int) error {
	if (promised+ratio-1)/ratio > stored {
		return ErrCutOff
	}
	return nil
}

// Damaged explains the error of a decompressor.
func Damaged(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCutOff
	}
	if _, ofTheDisk := errors.AsType[*fs.PathError](err); ofTheDisk {
		return err
	}
	return fmt.Errorf("the file is damaged, or in a variant of its format that cannot be read (%w)", err)
}

// Buffer is memory that is reused from image to image. The zero value is ready.
type Buffer []byte

// Bytes gives n bytes, which are not zeroed.
func (b *Buffer) Bytes(n int) []byte {
	*b = slices.Grow((*b)[:0], n)
	return (*b)[:n]
}

// Make gives a tensor of type t, which is not zeroed.
func (b *Buffer) Make(t tensor.Type) tensor.Tensor {
	return tensor.Tensor{Type: t, Data: b.Bytes(t.Bytes())}
}

// CopyChannels fills one part of an image's channels with those of another image. The parts are equal, and count from 0.
func CopyChannels(dst, src tensor.Tensor, part int) {
	size, pixel := src.Shape.Last()*src.DType.Size(), dst.Shape.Last()*dst.DType.Size()
	if size == pixel {
		copy(dst.Data, src.Data)
		return
	}
	for from, to := 0, part*size; from < len(src.Data); from, to = from+size, to+pixel {
		copy(dst.Data[to:], src.Data[from:from+size])
	}
}
