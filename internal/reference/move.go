package reference

import (
	"iter"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// indices yields each element's position in row order, with its index on every axis.
func indices(shape tensor.Shape) iter.Seq2[int, []int] {
	return func(yield func(int, []int) bool) {
		index := make([]int, len(shape))
		for at := range shape.Size() {
			for axis, rest := len(shape)-1, at; axis >= 0; axis-- {
				index[axis], rest = rest%shape[axis], rest/shape[axis]
			}
			if !yield(at, index) {
				return
			}
		}
	}
}

func slice(op program.Slice, input tensor.Tensor, shape tensor.Shape) []float64 {
	x, y := load(input), make([]float64, shape.Size())
	for at, index := range indices(shape) {
		from, inside := 0, true
		for axis, i := range index {
			i += op.Start[axis]
			inside = inside && i >= 0 && i < input.Shape[axis]
			from = from*input.Shape[axis] + i
		}
		if inside {
			y[at] = x[from]
		}
	}
	return y
}

func positions(op program.Iota, shape tensor.Shape) []float64 {
	y := make([]float64, shape.Size())
	for at, index := range indices(shape) {
		y[at] = float64(index[op.Axis])
	}
	return y
}

func concat(op program.Concat, in []tensor.Tensor) (y []float64) {
	parts := make([][]float64, len(in))
	for i, t := range in {
		parts[i] = load(t)
	}
	for row := range in[0].Shape[:op.Axis].Size() {
		for i, t := range in {
			width := t.Shape[op.Axis:].Size()
			y = append(y, parts[i][row*width:][:width]...)
		}
	}
	return y
}

func permute(op program.Permute, input tensor.Tensor) []float64 {
	x, y := load(input), make([]float64, input.Shape.Size())
	for at, index := range indices(op.Of(input.Shape)) {
		from := 0
		for i, axis := range op.Axes {
			from += index[i] * input.Shape[axis+1:].Size()
		}
		y[at] = x[from]
	}
	return y
}

func gather(table, rows tensor.Tensor) []float64 {
	values, width := load(table), table.Shape[1]
	y := make([]float64, rows.Shape.Size()*width)
	for i, row := range tensor.View[int32](rows.Data) {
		if row >= 0 && int(row) < table.Shape[0] {
			copy(y[i*width:], values[int(row)*width:][:width])
		}
	}
	return y
}

func scatter(input, rows tensor.Tensor, shape tensor.Shape) []float64 {
	values, width := load(input), shape[1]
	table := make([]float64, shape.Size())
	for i, row := range tensor.View[int32](rows.Data) {
		if row >= 0 && int(row) < shape[0] {
			for j := range width {
				table[int(row)*width+j] += values[i*width+j]
			}
		}
	}
	return table
}

func coalesce(op program.Coalesce, in, out []tensor.Tensor) {
	width := in[0].Shape.Last()
	table := scatter(in[0], in[1], tensor.Shape{op.Rows, width})
	var rows, indices []float64
	for row := range op.Rows {
		if slices.Contains(tensor.View[int32](in[1].Data), int32(row)) {
			rows, indices = append(rows, table[row*width:][:width]...), append(indices, float64(row))
		}
	}
	left := in[1].Shape.Size() - len(indices)
	store(out[0], append(rows, make([]float64, left*width)...))
	store(out[1], append(indices, slices.Repeat([]float64{float64(op.Rows)}, left)...))
}
