package program

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Gather takes a table [V, D] and Int32 indices [...], and gives their rows [..., D].
// An index outside the table gives zeros.
type Gather struct{}

func (Gather) String() string                  { return "gather" }
func (Gather) Precision() Precision            { return Fixed }
func (Gather) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (Gather) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32, tensor.Int32); err != nil {
		return nil, err
	}
	table := in[0].Shape
	if len(table) != 2 {
		return nil, fmt.Errorf("%v is not a table", table)
	}
	return floats(slices.Concat(in[1].Shape, table[1:])), nil
}

// Scatter takes rows [..., D] and Int32 indices [...], and gives the table [V, D] that holds the sum of the rows
// at each index, added in order. An index outside the table is left out.
type Scatter struct{}

func (Scatter) String() string                  { return "scatter" }
func (Scatter) Precision() Precision            { return Fixed }
func (Scatter) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (Scatter) Results(in []tensor.Type, table tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32, tensor.Int32); err != nil {
		return nil, err
	}
	if rows, indices := in[0].Shape, in[1].Shape; len(table.Shape) != 2 || !rows.Equal(slices.Concat(indices, table.Shape[1:])) {
		return nil, fmt.Errorf("rows of %v at indices of %v do not make a table of %v", rows, indices, table.Shape)
	}
	return floats(table.Shape), nil
}

// Coalesce takes what Scatter does, for a table of so many Rows. Of that table it gives only the rows that an index names, in
// order, and their Int32 indices. Both are as long as the indices are many, and end with rows of zeros at the index Rows.
type Coalesce struct{ Rows int }

func (Coalesce) String() string                  { return "coalesce" }
func (Coalesce) Precision() Precision            { return Fixed }
func (Coalesce) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (c Coalesce) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32, tensor.Int32); err != nil {
		return nil, err
	}
	count, width := in[1].Shape.Size(), in[0].Shape.Last()
	_, err := Scatter{}.Results(in, tensor.Type{Shape: tensor.Shape{c.Rows, width}})
	return append(floats(tensor.Shape{count, width}), tensor.Type{DType: tensor.Int32, Shape: tensor.Shape{count}}), err
}
