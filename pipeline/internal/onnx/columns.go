package onnx

import (
	"math"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/preprocessing"
	"github.com/pipe/pipe/internal/tensor"
)

// source declares the inputs of a field before any op: itself, or one for each of its columns.
func (g *graph) source(s preprocessing.Source) value {
	t := s.Table
	if t == nil {
		return g.input(s.Field, s.Type)
	}
	rows, parts := s.Type.Shape[:t.Leading], make([]string, len(t.Columns))
	for i := range parts {
		cells := g.column(t, i, rows, s.Type.DType)
		switch {
		case t.OneHot:
			if parts[i] = g.oneHot(cells, len(t.Classes)); t.Fills == nil { // Zeros would pass for an answer, so a NaN is kept.
				spoilt := g.apply("Mul", g.as(cells, tensor.Float32).name, g.scalar(0))
				parts[i] = g.apply("Add", parts[i], g.apply("Unsqueeze", spoilt, g.list(-1)))
			}
		case len(s.Type.Shape) > len(rows):
			parts[i] = g.apply("Unsqueeze", cells.name, g.list(-1))
		default:
			return g.as(cells, s.Type.DType)
		}
	}
	joined := value{g.node("Concat", parts, attribute("axis", -1)), batchOf(s.Type)}
	if joined.DType = workingType(s.Type.DType); t.OneHot {
		joined.DType = tensor.Float32
	}
	return g.as(joined, s.Type.DType)
}

// column gives a column's numbers, in the workingType of a field. A missing value is NaN, or text that is no class.
func (g *graph) column(t *preprocessing.Table, i int, rows tensor.Shape, field tensor.DType) value {
	work, fill := workingType(field), math.NaN()
	if t.Fills != nil {
		fill = t.Fills[i]
	} else if t.Classes != nil && !field.IsFloat() {
		fill = math.MaxInt32 // An integer has no NaN. No embedding has this row, so the runtime fails, as pipe does.
	}
	if t.Classes == nil {
		cells := g.input(t.Columns[i], tensor.Type{DType: work, Shape: rows})
		if t.Fills != nil {
			cells.name = g.apply("Where", g.apply("IsNaN", cells.name), g.numbers(work, fill), cells.name)
		}
		return cells
	}
	cells := g.input(t.Columns[i], tensor.Type{DType: text, Shape: rows})
	places := g.lookUp(cells.name, attribute("keys_strings", t.Classes), autodiff.Axes(0, len(t.Classes)), len(t.Classes))
	numbers := make([]float64, len(t.Classes), len(t.Classes)+1)
	for class := range numbers {
		numbers[class] = float64(class)
	}
	cells.name, cells.DType = g.apply("Gather", g.constant(tensor.Of(append(numbers, fill), len(numbers)+1).As(work)), places), work
	return cells
}

// lookUp gives the int64 among the values that stands where each of its inputs does among the keys.
func (g *graph) lookUp(x string, keys message, values []int, otherwise int) string {
	name := g.node("LabelEncoder", []string{x}, keys, attribute("values_int64s", values), attribute("default_int64", otherwise))
	g.nodes[len(g.nodes)-1], g.usesML = g.nodes[len(g.nodes)-1].inML(), true
	return name
}

// oneHot adds an axis. A number that is no class gives zeros, which ONNX's own OneHot does not for a negative one.
func (g *graph) oneHot(x value, classes int) string {
	all := g.cast(g.list(autodiff.Axes(0, classes)...), workingType(x.DType))
	return g.cast(g.apply("Equal", g.apply("Unsqueeze", g.as(x, workingType(x.DType)).name, g.list(-1)), all), tensor.Float32)
}
