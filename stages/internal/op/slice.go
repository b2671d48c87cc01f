package op

import (
	"errors"
	"fmt"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

type slice struct {
	Start int  `spec:"start" default:"0" doc:"The first position that is kept. A negative one counts from the end."`
	Stop  *int `spec:"stop" doc:"The position after the last that is kept, in the same way. The default is the end."`
	Axis  int  `spec:"axis" default:"0" doc:"The sample's axis to cut. A negative axis counts from the end."`
	Destination
	Target
}

func (*slice) traits() trait               { return keepsRange }
func (s *slice) newNode(sample.Field) node { return &sliceNode{options: s} }

// axisOf gives the axis, counted from the start.
func (s *slice) axisOf(shape tensor.Shape) int {
	if s.Axis < 0 {
		return s.Axis + len(shape)
	}
	return s.Axis
}

// kept gives the part of an axis that is kept. As in Python, a bound beyond an end stands for that end.
func (s *slice) kept(length int) interval {
	position := func(bound int) int {
		if bound < 0 {
			return max(bound+length, 0)
		}
		return min(bound, length)
	}
	start, stop := position(s.Start), length
	if s.Stop != nil {
		stop = position(*s.Stop)
	}
	return interval{start, stop - start}
}

func (s *slice) output(in sample.Field) (tensor.Type, error) {
	out, axis := in.Type, s.axisOf(in.Type.Shape)
	switch {
	case len(out.Shape) == 0:
		return out, errors.New("needs an axis, but the field is a single number")
	case axis < 0 || axis >= len(out.Shape):
		return out, fmt.Errorf("has no axis %d in a sample of %v; give one from 0 to %d", s.Axis, out.Shape, len(out.Shape)-1)
	case s.Stop != nil && (*s.Stop == 0 || *s.Stop <= s.Start && (*s.Stop < 0) == (s.Start < 0)):
		return out, fmt.Errorf("keeps nothing from start %d to stop %d; put stop after start, or leave it out to reach the end", s.Start, *s.Stop)
	case out.Shape[axis] == tensor.Unknown, out.Shape[axis] == 0: // An empty list stays empty.
		return out, nil
	}
	kept := s.kept(out.Shape[axis])
	if kept.n <= 0 {
		return out, fmt.Errorf("keeps nothing of axis %d of %v; give a start and a stop within its length", axis, out.Shape)
	}
	out.Shape = out.Shape.With(axis, kept.n)
	return out, nil
}

func (*slice) outputRange(_ site, in sample.Range) sample.Range {
	if in.Basis == sample.Exact {
		in.Basis = sample.Bounds // The values at its ends may be cut off.
	}
	return in
}

// sliceNode sees its input as blocks, one for each position along the earlier axes, and keeps the same part of each.
type sliceNode struct {
	options *slice
	in      *Value
	block   int      // the elements in a block
	kept    interval // of those
}

func (s *sliceNode) bind(b binding) error {
	axis := s.options.axisOf(b.in.Shape)
	kept, inner := s.options.kept(b.in.Shape[axis]), b.in.Shape[axis+1:].Size()
	s.in, s.block, s.kept = b.in, b.in.Shape[axis]*inner, interval{kept.first * inner, kept.n * inner}
	if b.out.row = b.in.row; s.block > 0 && b.in.row%s.block == 0 {
		b.out.row = b.in.row / s.block * s.kept.n
	}
	return nil
}

func (s *sliceNode) read(dst []byte, from int) []byte {
	size := s.in.DType.Size()
	for rest := dst; len(rest) > 0; {
		block, at, n := from/s.kept.n, from%s.kept.n, len(rest)/size
		if blocks := min(n/s.kept.n, runLength/s.block); at == 0 && blocks > 1 {
			// Short blocks, such as pixels, are read whole and many at a time.
			src, width := s.in.span(block*s.block, blocks*s.block), s.kept.n*size
			for i := range blocks {
				copy(rest[i*width:][:width], src[(i*s.block+s.kept.first)*size:])
			}
			n = blocks * s.kept.n
		} else {
			n = min(n, s.kept.n-at)
			copyResult(rest[:n*size], s.in.read(rest[:n*size], block*s.block+s.kept.first+at))
		}
		rest, from = rest[n*size:], from+n
	}
	return dst
}
