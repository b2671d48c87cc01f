package move

import (
	"slices"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// axis is one axis of a permutation, with its stride in the result and in the input.
type axis struct{ n, dst, src int }

// Permute plans a program.Permute. It sees both tensors as stacks of matrices, which it copies or transposes in tiles that
// fit the first-level cache. A matrix's columns are the input's last axis.
func Permute(m kernel.Machine, op program.Permute, in tensor.Shape) kernel.Plan {
	op, in = op.Simplify(in)
	out := op.Of(in)
	axes := []axis{{1, 1, 1}, {1, 1, 1}} // so that there are always two to take
	for i, from := range op.Axes {
		axes = append(axes, axis{out[i], out[i+1:].Size(), in[from+1:].Size()})
	}
	take := func(i int) axis {
		taken := axes[i]
		axes = slices.Delete(axes, i, i+1)
		return taken
	}
	columns := take(2 + slices.Index(op.Axes, len(in)-1))
	rows := take(len(axes) - 1)

	name, move, dstStride, width := "transpose tiles", m.Transpose, columns.dst, 64
	if columns.dst == 1 {
		name, move, dstStride, width = "copy rows", m.CopyRows, rows.dst, 4096
	}
	const height = 64
	down, across := kernel.Chunks(rows.n, height), kernel.Chunks(columns.n, width)
	tiles := in.Size() / (rows.n * columns.n) * down * across
	run := kernel.Parallel(tiles, 2*min(rows.n, height)*min(columns.n, width), func(c *kernel.Call, from, to, _ int) {
		for tile := from; tile < to; tile++ {
			matrix, column, row := tile/(down*across), tile/down%across*width, tile%down*height
			dst, src := column*columns.dst+row*rows.dst, column+row*rows.src
			for _, a := range slices.Backward(axes) {
				dst, src, matrix = dst+matrix%a.n*a.dst, src+matrix%a.n*a.src, matrix/a.n
			}
			size := vec.Rows{Count: min(height, rows.n-row), Width: min(width, columns.n-column), DstStride: dstStride, SrcStride: rows.src}
			move(c.Output(0)[dst:], c.Input(0)[src:], size)
		}
	})
	return kernel.Plan{Name: name, Run: run}
}
