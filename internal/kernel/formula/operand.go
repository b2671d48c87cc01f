package formula

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
)

// operand is the way that one input is read for a block.
type operand struct {
	dtype   tensor.DType
	stride  int   // along the cut; 0 if every block of a line reads the same elements
	stepLen int   // elements of the input under one step of the cut
	spread  []run // how those broadcast over the block; nil if they are one element, or already fill it
}

// run is an axis of a block, with its stride in the block and in the input.
type run struct{ n, dst, src int }

// alongCut stands for the length of the cut axis, which differs in the last block of a line.
const alongCut = 0

func newOperand(t *tiling, input int, dtype tensor.DType) operand {
	o := operand{dtype: dtype, stride: t.cut.strides[input], stepLen: 1}
	runs, dst := []run{{alongCut, t.stepLen, o.stride}}, t.stepLen
	for _, a := range t.after {
		if dst /= a.n; a.strides[input] != 0 {
			o.stepLen *= a.n
		}
		runs = append(runs, run{a.n, dst, a.strides[input]})
	}
	if o.scalar() || o.reads(t.steps) == t.blockLen() {
		return o
	}
	// The last two runs are one call of a vector routine, so the longest goes next to last.
	slices.SortStableFunc(runs[:len(runs)-1], func(a, b run) int { return cmp.Or(a.n, t.steps) - cmp.Or(b.n, t.steps) })
	o.spread = runs
	return o
}

func (o *operand) scalar() bool { return o.stride == 0 && o.stepLen == 1 }

// reads is the number of the input's elements under a block.
func (o *operand) reads(steps int) int {
	if o.stride == 0 {
		return o.stepLen
	}
	return steps * o.stepLen
}

// load gives the operand's values over a block that starts at element at of data. They are in data itself if they
// need no work, and else in dst.
func (o *operand) load(k *vec.Kernels, dst, spare []float32, data []byte, at, steps int) []float32 {
	var values []float32
	switch n := o.reads(steps); {
	case o.dtype == tensor.Float32:
		values = tensor.View[float32](data)[at : at+n]
	case o.spread == nil:
		values = dst[:n]
		k.ToFloat32(values, data[at*o.dtype.Size():], o.dtype)
	default:
		values = spare[:n]
		k.ToFloat32(values, data[at*o.dtype.Size():], o.dtype)
	}
	if o.spread == nil {
		return values
	}
	broadcast(k, dst, values, o.spread, steps)
	return dst
}

func broadcast(k *vec.Kernels, dst, src []float32, runs []run, steps int) {
	outer, n := runs[0], cmp.Or(runs[0].n, steps)
	if len(runs) > 2 {
		for i := range n {
			broadcast(k, dst[i*outer.dst:], src[i*outer.src:], runs[1:], steps)
		}
		return
	}
	rows := vec.Rows{Count: n, Width: runs[1].n, DstStride: outer.dst, SrcStride: outer.src}
	if runs[1].src == 0 {
		k.FillRows(dst, src, rows)
	} else {
		k.CopyRows(dst, src, rows)
	}
}
