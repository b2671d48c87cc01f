// Package resize plans bilinear resizing and its gradient, on images [N, H, W, C].
//
// Resizing is a sparse matrix applied along the height and another along the width. The gradient applies their
// transposes, so both are one kernel, in which each result gathers its own terms.
package resize

import (
	"math"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/tensor"
)

// blend is a row of a sparse matrix.
type blend struct {
	offsets []int
	weights []float32
}

func (b *blend) add(offset int, weight float64) {
	if last := len(b.offsets) - 1; last >= 0 && b.offsets[last] == offset {
		b.weights[last] += float32(weight)
	} else {
		b.offsets, b.weights = append(b.offsets, offset), append(b.weights, float32(weight))
	}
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
	return plan(m, x, y, func(axis, stride int) []blend {
		blends := make([]blend, y[axis])
		eachWeight(x[axis], y[axis], func(in, out int, weight float64) { blends[out].add(in*stride, weight) })
		return blends
	})
}

// Grad plans a program.ResizeGrad.
func Grad(m kernel.Machine, x, y tensor.Shape) kernel.Plan {
	return plan(m, y, x, func(axis, stride int) []blend {
		blends := make([]blend, x[axis])
		eachWeight(x[axis], y[axis], func(in, out int, weight float64) { blends[in].add(out*stride, weight) })
		return blends
	})
}

// plan blends rows of src into one in the scratch, and then blends that row's pixels.
func plan(m kernel.Machine, src, dst tensor.Shape, matrix func(axis, stride int) []blend) kernel.Plan {
	channels, srcRow, dstRow := src[3], src[2]*src[3], dst[2]*dst[3]
	rows, columns := matrix(1, srcRow), matrix(2, channels)
	run := kernel.Parallel(dst[0]*dst[1], 2*srcRow+2*dst[2]*kernel.Pad(channels), func(c *kernel.Call, from, to, worker int) {
		blended := c.ScratchOf(worker, kernel.Pad(srcRow))[:srcRow]
		for row := from; row < to; row++ {
			image, b := c.Input(0)[row/dst[1]*src[1]*srcRow:], rows[row%dst[1]]
			m.Mix(blended, image, b.offsets, b.weights)
			pixels := c.Output(0)[row*dstRow:]
			for i, b := range columns {
				m.Mix(pixels[i*channels:][:channels], blended, b.offsets, b.weights)
			}
		}
	})
	return kernel.Plan{Name: "bilinear", ScratchLen: m.Threads * kernel.Pad(srcRow), Run: run}
}
