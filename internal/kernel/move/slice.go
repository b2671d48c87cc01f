package move

import (
	"slices"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// cut is one axis of a slice: out elements from start on, of in.
type cut struct{ in, start, out int }

// inside is the part of the output's range from from to to that lies in the input. It may be empty.
func (c cut) inside(from, to int) (int, int) { return max(from, -c.start), min(to, c.in-c.start) }

// slicer sees the output as planes of rows.
type slicer struct {
	kernels      *vec.Kernels
	planes       []cut
	rows, column cut
	pads         bool
}

// Slice plans a program.Slice.
func Slice(m kernel.Machine, op program.Slice, in, out tensor.Shape) kernel.Plan {
	cuts := []cut{{1, 0, 1}, {1, 0, 1}}
	for axis, start := range op.Start {
		if n, last := in[axis], &cuts[len(cuts)-1]; start == 0 && out[axis] == n { // a whole axis joins the one before
			*last = cut{last.in * n, last.start * n, last.out * n}
		} else {
			cuts = append(cuts, cut{n, start, out[axis]})
		}
	}
	n := len(cuts)
	s := &slicer{kernels: m.Kernels, planes: cuts[:n-2], rows: cuts[n-2], column: cuts[n-1]}
	s.pads = slices.ContainsFunc(cuts, func(c cut) bool { return c.start < 0 || c.start+c.out > c.in })
	return kernel.Plan{Name: "copy rows", Run: kernel.Parallel(out.Size()/s.column.out, s.column.out, s.copy)}
}

func (s *slicer) copy(c *kernel.Call, from, to, _ int) {
	if s.pads {
		clear(c.Output(0)[from*s.column.out : to*s.column.out])
	}
	left, right := s.column.inside(0, s.column.out)
	for plane := from / s.rows.out; plane*s.rows.out < to; plane++ {
		base := plane * s.rows.out
		top, bottom := s.rows.inside(max(from-base, 0), min(to-base, s.rows.out))
		if source, ok := s.source(plane); ok && top < bottom && left < right {
			dst := c.Output(0)[(base+top)*s.column.out+left:]
			src := c.Input(0)[(source*s.rows.in+s.rows.start+top)*s.column.in+s.column.start+left:]
			s.kernels.CopyRows(dst, src, vec.Rows{Count: bottom - top, Width: right - left, DstStride: s.column.out, SrcStride: s.column.in})
		}
	}
}

// source is the input's plane under one of the output's, if there is one.
func (s *slicer) source(plane int) (source int, ok bool) {
	stride := 1
	for _, c := range slices.Backward(s.planes) {
		i := plane%c.out + c.start
		if i < 0 || i >= c.in {
			return 0, false
		}
		source, stride, plane = source+i*stride, stride*c.in, plane/c.out
	}
	return source, true
}
