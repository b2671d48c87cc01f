package train

import (
	"slices"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Coalesce plans a program.Coalesce, whose first result has the given shape.
func Coalesce(m kernel.Machine, op program.Coalesce, out tensor.Shape) kernel.Plan {
	count, width := out[0], out[1]
	// The scratch holds a key for each index, which is the index and then its position, and where each result's keys start.
	lists := func(c *kernel.Call) ([]int64, []int32) {
		return tensor.View[int64](tensor.Bytes(c.Scratch[:2*count])), tensor.View[int32](tensor.Bytes(c.Scratch[2*count:][:count+1]))
	}
	merge := kernel.Parallel(count, 2*kernel.Pad(width), func(c *kernel.Call, from, to, _ int) {
		keys, starts := lists(c)
		for row := from; row < to; row++ {
			sum := c.Output(0)[row*width:][:width]
			clear(sum)
			for _, key := range keys[starts[row]:starts[row+1]] {
				m.Binary[program.Add](sum, sum, c.Input(0)[int(uint32(key))*width:])
			}
		}
	})
	return kernel.Plan{Name: "sort and merge rows", ScratchLen: 3*count + 1, Run: func(c *kernel.Call) {
		keys, starts := lists(c)
		keys = keys[:0]
		for position, index := range tensor.View[int32](c.In[1]) {
			if index >= 0 && int(index) < op.Rows {
				keys = append(keys, int64(index)<<32|int64(position))
			}
		}
		slices.Sort(keys)
		indices, rows := tensor.View[int32](c.Out[1]), 0
		for i, key := range keys {
			if index := int32(key >> 32); rows == 0 || index != indices[rows-1] {
				indices[rows], starts[rows] = index, int32(i)
				rows++
			}
		}
		for starts[count] = int32(len(keys)); rows < count; rows++ {
			indices[rows], starts[rows] = int32(op.Rows), int32(len(keys))
		}
		merge(c)
	}}
}

// SparseUpdate plans a program.SparseUpdate. It spreads the gradient out a block of rows at a time, in the first-level cache.
func SparseUpdate(m kernel.Machine, op program.SparseUpdate, table tensor.Shape) kernel.Plan {
	rows, width := table[0], table[1]
	blockRows := kernel.Chunks(2048, width)
	blockLen := kernel.Pad(blockRows * width)
	update := kernel.Parallel(rows, 2*width, func(c *kernel.Call, from, to, worker int) {
		indices := tensor.View[int32](c.In[5])
		next, _ := slices.BinarySearch(indices, int32(from))
		for top := from; top < to; top += blockRows {
			bottom := min(top+blockRows, to)
			gradient := c.ScratchOf(worker, blockLen)[:(bottom-top)*width]
			for clear(gradient); next < len(indices) && int(indices[next]) < bottom; next++ {
				copy(gradient[(int(indices[next])-top)*width:][:width], c.Input(0)[next*width:])
			}
			apply(m.Kernels, &op.Dense, c, gradient, top*width)
		}
	})
	return kernel.Plan{Name: "fused update", ScratchLen: m.Threads * blockLen, Run: unlessSkipped(update)}
}
