package kernels

import (
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/internal/program"
)

func (c Call) slice(op program.Slice) Plan {
	x, y := c.In[0], c.Out[0]
	p := params.Slice{X: x.tensor(), Y: y.tensor(), Count: int32(y.size())}
	whole := 1 // the elements of axes that are not cut, which join the axis before them
	for i, length := range slices.Backward(y.Shape) {
		if i > 0 && op.Start[i] == 0 && length == x.Shape[i] {
			whole *= length
			continue
		}
		p.Axes[p.Rank] = params.Cut{
			Length: params.By(length * whole), Start: int32(op.Start[i] * whole), From: int32(x.Shape[i] * whole),
		}
		p.Rank++
		whole = 1
	}
	return planOf(launch("slice", blocksFor(y.size()), p))
}

func (c Call) concat() (plan Plan) {
	y, first := c.Out[0], 0
	for _, x := range c.In {
		plan.Launches = append(plan.Launches, launch("place", blocksFor(x.size()), params.Place{
			X: x.tensor(), Y: y.tensor(), Width: params.By(x.Shape.Last()),
			First: int32(first), Stride: int32(y.Shape.Last()), Count: int32(x.size()),
		}))
		first += x.Shape.Last()
	}
	return plan
}

// Transpose stores x at an address with its last two axes swapped.
func Transpose(to uintptr, x Operand) Launch {
	rows, columns := x.Shape[len(x.Shape)-2], x.Shape.Last()
	rowTiles, columnTiles := ceilDiv(rows, params.TransposeTile), ceilDiv(columns, params.TransposeTile)
	return launch("transpose", x.size()/(rows*columns)*rowTiles*columnTiles, params.Transpose{
		X: x.tensor(), Y: Operand{x.Type, to}.tensor(), Rows: int32(rows), Columns: int32(columns),
		RowTiles: params.By(rowTiles), ColumnTiles: params.By(columnTiles),
	})
}

func lookup(table, rows, indices Operand) params.Lookup {
	return params.Lookup{
		Table: table.tensor(), Rows: rows.tensor(), Indices: params.Ints(indices.Address),
		Width: params.By(table.Shape[1]), Entries: int32(table.Shape[0]), Count: int32(indices.size()),
	}
}

func (c Call) gather() Plan {
	rows := c.Out[0]
	return planOf(launch("gather", blocksFor(rows.size()), lookup(c.In[0], rows, c.In[1])))
}

func (c Call) scatter() Plan {
	table := c.Out[0]
	return planOf(launch("scatter", blocksFor(table.Shape[0]*params.Warp), lookup(table, c.In[0], c.In[1])))
}
