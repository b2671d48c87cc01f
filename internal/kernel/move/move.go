// Package move plans the ops that rearrange elements.
package move

import (
	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Concat plans a program.Concat.
func Concat(m kernel.Machine, op program.Concat, out tensor.Shape) kernel.Plan {
	rows, stride := out[:op.Axis].Size(), out[op.Axis:].Size()
	run := kernel.Parallel(rows, stride, func(c *kernel.Call, from, to, _ int) {
		dst := c.Output(0)[from*stride:]
		for i := range c.In {
			width := len(c.Input(i)) / rows
			m.CopyRows(dst, c.Input(i)[from*width:], vec.Rows{Count: to - from, Width: width, DstStride: stride, SrcStride: width})
			dst = dst[width:]
		}
	})
	return kernel.Plan{Name: "copy rows", Run: run}
}

// Iota plans a program.Iota.
func Iota(op program.Iota, out tensor.Shape) kernel.Plan {
	length, inner := out[op.Axis], out[op.Axis+1:].Size()
	run := kernel.Parallel(out.Size()/inner, inner, func(c *kernel.Call, from, to, _ int) {
		y, index := c.Output(0), from%length
		for at := from * inner; at < to*inner; at += inner {
			for i := range inner {
				y[at+i] = float32(index)
			}
			if index++; index == length {
				index = 0
			}
		}
	})
	return kernel.Plan{Name: "count", Run: run}
}

// Gather plans a program.Gather.
func Gather(table, indices tensor.Shape) kernel.Plan {
	rows, width := table[0], table[1]
	run := kernel.Parallel(indices.Size(), kernel.Pad(width), func(c *kernel.Call, from, to, _ int) {
		for i, index := range tensor.View[int32](c.In[1])[from:to] {
			if dst := c.Output(0)[(from+i)*width:][:width]; index >= 0 && int(index) < rows {
				copy(dst, c.Input(0)[int(index)*width:])
			} else {
				clear(dst)
			}
		}
	})
	return kernel.Plan{Name: "gather rows", Run: run}
}

// Scatter plans a program.Scatter. Each thread owns a band of the table and reads all the indices, so every row
// is summed in order.
func Scatter(m kernel.Machine, table, indices tensor.Shape) kernel.Plan {
	rows, width := table[0], table[1]
	bands := min(m.Threads, rows)
	run := kernel.Parallel(bands, (rows+indices.Size())*width/bands, func(c *kernel.Call, from, to, _ int) {
		top, bottom := from*rows/bands, to*rows/bands
		clear(c.Output(0)[top*width : bottom*width])
		for i, index := range tensor.View[int32](c.In[1]) {
			if row := int(index); row >= top && row < bottom {
				dst := c.Output(0)[row*width:][:width]
				m.Binary[program.Add](dst, dst, c.Input(0)[i*width:])
			}
		}
	})
	return kernel.Plan{Name: "scatter rows", Run: run}
}
