package op

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// image is a tensor of shape [height, width, channels], or [height, width] with one channel. It may also be a volume,
// which is a stack of such planes.
type image struct {
	depth, height, width, channels int
	size                           int // bytes in an element
	volume                         bool
}

func imageOf(t tensor.Type) (image, error) {
	switch s := t.Shape; len(s) {
	case 2:
		return image{1, s[0], s[1], 1, t.DType.Size(), false}, nil
	case 3:
		return image{1, s[0], s[1], s[2], t.DType.Size(), false}, nil
	}
	return image{}, fmt.Errorf("needs [height, width, channels] or [height, width], got %v; add a reshape", t.Shape)
}

// spaceOf is imageOf for a field that may be a volume.
func spaceOf(f sample.Field) (image, error) {
	if !f.Volume {
		return imageOf(f.Type)
	}
	m, err := imageOf(tensor.Type{DType: f.Type.DType, Shape: f.Type.Shape[1:]})
	m.depth, m.volume = f.Type.Shape[0], true
	return m, err
}

// axes is the number of axes of space.
func axes(f sample.Field) int {
	if f.Volume {
		return 3
	}
	return 2
}

// pixel is the number of bytes in a pixel.
func (m image) pixel() int { return m.channels * m.size }

// at is the flat position of a pixel's first element. The rows of a volume are counted through all its planes.
func (m image) at(y, x int) int { return (y*m.width + x) * m.channels }

// sameImage is the output of an op that takes an image and keeps its type.
func sameImage(t tensor.Type) (tensor.Type, error) { return sameSpace(sample.Field{}, t) }

// sameSpace is the output t of an op that takes an image or a volume, and keeps its size.
func sameSpace(in sample.Field, t tensor.Type) (tensor.Type, error) {
	in.Type = t
	_, err := spaceOf(in)
	return t, err
}

// withSize is the output of an op that gives an image another height and width.
func withSize(t tensor.Type, size schema.Size2D) (tensor.Type, error) {
	return resized(sample.Field{Type: t}, schema.Size{size.H, size.W})
}

// resized is withSize for a field that may be a volume.
func resized(in sample.Field, size schema.Size) (tensor.Type, error) {
	lengths, err := sizeFor(in, "size", size)
	if err != nil {
		return in.Type, err
	}
	return tensor.Type{DType: in.Type.DType, Shape: slices.Concat(lengths, in.Type.Shape[len(lengths):])}, nil
}

// sizeFor gives an option's length along each of a field's axes of space.
func sizeFor(in sample.Field, option string, size schema.Size) ([]int, error) {
	if _, err := spaceOf(in); err != nil {
		return nil, err
	}
	switch lengths := size.Along(axes(in)); {
	case lengths != nil:
		return lengths, nil
	case in.Volume:
		return nil, fmt.Errorf("takes %v for a volume, so %s needs three numbers or one", in.Type.Shape, option)
	}
	return nil, fmt.Errorf("takes %v for an image, so %s needs two numbers or one; a volume is [depth, height, width, channels]", in.Type.Shape, option)
}

// sides gives the height and the width of a size, which may also have a depth.
func sides(size schema.Size) (height, width int) {
	return size[max(len(size)-2, 0)], size[len(size)-1]
}

// checkSameSize compares two fields that an op moves together, as far as their sizes are known.
func checkSameSize(t, first tensor.Type, axes int) error {
	if len(t.Shape) < axes || len(first.Shape) < axes {
		return nil
	}
	if a, b := t.Shape[:axes], first.Shape[:axes]; a.Known() && b.Known() && !a.Equal(b) {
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
	plane    int // of the row that is being read
	reader   rowReader
}

func (r *rowwise) start(b binding, reader rowReader) {
	r.in, r.reader = b.in, reader
	r.from, _ = spaceOf(sample.Field{Type: b.in.Type, Volume: b.volume}) // The op's output has checked both.
	r.to, _ = spaceOf(sample.Field{Type: b.out.Type, Volume: b.volume})
	b.out.granularity, b.out.row = r.to.channels, r.to.width*r.to.channels
}

func (r *rowwise) read(dst []byte, from int) []byte {
	first, pixel := from/r.to.channels, r.to.pixel()
	y, x := first/r.to.width, first%r.to.width
	if len(dst) <= (r.to.width-x)*pixel {
		return r.readRow(dst, y, x)
	}
	for rest := dst; len(rest) > 0; y, x = y+1, 0 {
		part := rest[:min(len(rest), (r.to.width-x)*pixel)]
		copyResult(part, r.readRow(part, y, x))
		rest = rest[len(part):]
	}
	return dst
}

func (r *rowwise) readRow(dst []byte, y, x int) []byte {
	if r.plane = 0; r.to.volume {
		r.plane, y = y/r.to.height, y%r.to.height
	}
	return r.reader.row(dst, y, x)
}

// between maps a random number in [0, 1) to a whole number from low to high, both included.
func between(low, high int, unit float64) int { return low + int(unit*float64(high-low+1)) }
