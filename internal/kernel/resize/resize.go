// Package resize plans a model's bilinear resizing and its gradient, on images [N, H, W, C]. It is the counterpart of
// PyTorch's interpolate with align_corners=False.
//
// Resizing is a sparse matrix applied along the height and another along the width. The gradient applies their
// transposes, so both are one kernel, in which each result gathers its own terms.
package resize

import (
	"math"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/tensor"
)

// matrix is sparse: it has the terms of each result.
type matrix [][]vec.Term

func (m matrix) add(result, offset int, weight float64) {
	m[result] = append(m[result], vec.Term{Offset: offset, Weight: float32(weight)})
}

// eachWeight visits the entries of the matrix that resizes an axis of length from to length to.
func eachWeight(from, to int, visit func(in, out int, weight float64)) {
	for out := range to {
		centre := (float64(out)+0.5)*float64(from)/float64(to) - 0.5
		low := math.Floor(centre)
		visit(max(int(low), 0), out, 1-(centre-low))
		visit(min(int(low)+1, from-1), out, centre-low)
	}
}

// Forward plans a program.Resize.
func Forward(m kernel.Machine, x, y tensor.Shape) kernel.Plan {
	return plan(m, x, y, func(axis, stride int) matrix {
		terms := make(matrix, y[axis])
		eachWeight(x[axis], y[axis], func(in, out int, weight float64) { terms.add(out, in*stride, weight) })
		return terms
	})
}

// Grad plans a program.ResizeGrad.
func Grad(m kernel.Machine, x, y tensor.Shape) kernel.Plan {
	return plan(m, y, x, func(axis, stride int) matrix {
		terms := make(matrix, x[axis])
		eachWeight(x[axis], y[axis], func(in, out int, weight float64) { terms.add(in, out*stride, weight) })
		return terms
	})
}

// plan computes each row of dst in two steps: a weighted sum of rows of src, into the scratch, and then weighted
// sums of that row's pixels.
func plan(m kernel.Machine, src, dst tensor.Shape, along func(axis, stride int) matrix) kernel.Plan {
	channels, srcRow, dstRow := src[3], src[2]*src[3], dst[2]*dst[3]
	rows, pixels := make([]vec.WeightedSums, dst[1]), &vec.WeightedSums{}
	for i, terms := range along(1, srcRow) {
		rows[i].Add(terms)
	}
	for _, terms := range along(2, channels) {
		pixels.Add(terms)
	}
	run := kernel.Parallel(dst[0]*dst[1], 2*srcRow+2*dst[2]*kernel.Pad(channels), func(c *kernel.Call, from, to, worker int) {
		blended := c.ScratchOf(worker, kernel.Pad(srcRow))
		for row := from; row < to; row++ {
			m.WeightedSum(blended, c.Input(0)[row/dst[1]*src[1]*srcRow:], srcRow, &rows[row%dst[1]])
			m.WeightedSum(c.Output(0)[row*dstRow:], blended, channels, pixels)
		}
	})
	return kernel.Plan{Name: "bilinear", ScratchLen: m.Threads * kernel.Pad(srcRow), Run: run}
}
