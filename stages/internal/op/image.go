package op

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// image is a tensor of shape [height, width, channels], or [height, width] with one channel.
type image struct {
	height, width, channels int
	size                    int // bytes in an element
}

func imageOf(t tensor.Type) (image, error) {
	switch s := t.Shape; len(s) {
	case 2:
		return image{s[0], s[1], 1, t.DType.Size()}, nil
	case 3:
		return image{s[0], s[1], s[2], t.DType.Size()}, nil
	}
	return image{}, fmt.Errorf("needs [height, width, channels] or [height, width], got %v; add a reshape", t.Shape)
}

// pixel is the number of bytes in a pixel.
func (m image) pixel() int { return m.channels * m.size }

// at is the flat position of a pixel's first element.
func (m image) at(y, x int) int { return (y*m.width + x) * m.channels }

// sameImage is the output of an op that takes an image and keeps its type.
func sameImage(t tensor.Type) (tensor.Type, error) {
	_, err := imageOf(t)
	return t, err
}

// withSize is the output of an op that gives an image another height and width.
func withSize(t tensor.Type, size schema.Size2D) (tensor.Type, error) {
	if _, err := imageOf(t); err != nil {
		return t, err
	}
	t.Shape = slices.Concat([]int{size.H, size.W}, t.Shape[2:])
	return t, nil
}

// checkSameSize compares two fields that an op moves together, as far as their sizes are known.
func checkSameSize(t, first tensor.Type) error {
	if len(t.Shape) < 2 || len(first.Shape) < 2 {
		return nil
	}
	if a, b := t.Shape[:2], first.Shape[:2]; a.Known() && b.Known() && !a.Equal(b) {
		return fmt.Errorf("has the size %v, but the field that it moves with has %v; resize one of them first", a, b)
	}
	return nil
}

func checkSize(t tensor.Type) error {
	if t.Check() != nil || t.Bytes() > sample.MaxBytes {
		return fmt.Errorf("would give %v, over the limit of %v for one field of a sample", t, schema.Bytes(sample.MaxBytes))
	}
	return nil
}

// rowReader computes an image a row at a time.
type rowReader interface {
	// row is like node.read, for the pixels of row y starting at column x.
	row(dst []byte, y, x int) []byte
}

// rowwise is the base of a node that maps one image to another. It cuts each read into pieces of rows.
type rowwise struct {
	in       *Value
	from, to image
	reader   rowReader
}

func (r *rowwise) start(b binding, reader rowReader) {
	r.in, r.reader = b.in, reader
	r.from, _ = imageOf(b.in.Type) // The op's output has checked both.
	r.to, _ = imageOf(b.out.Type)
	b.out.granularity, b.out.row = r.to.channels, r.to.width*r.to.channels
}

func (r *rowwise) read(dst []byte, from int) []byte {
	first, pixel := from/r.to.channels, r.to.pixel()
	y, x := first/r.to.width, first%r.to.width
	if len(dst) <= (r.to.width-x)*pixel {
		return r.reader.row(dst, y, x)
	}
	for rest := dst; len(rest) > 0; y, x = y+1, 0 {
		part := rest[:min(len(rest), (r.to.width-x)*pixel)]
		copyResult(part, r.reader.row(part, y, x))
		rest = rest[len(part):]
	}
	return dst
}

// between maps a random number in [0, 1) to a whole number from low to high, both included.
func between(low, high int, unit float64) int { return low + int(unit*float64(high-low+1)) }
