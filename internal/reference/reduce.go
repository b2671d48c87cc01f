package reference

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func reduce(op program.Reduce, part program.Part, in []tensor.Tensor) []float64 {
	values := evaluate(part.Formula, in, op.Shape)
	if part.Fold == program.Keep {
		return load(tensor.Of(values, len(values)))
	}
	outer, folded, inner := op.Split()
	result, run := make([]float64, outer*inner), make([]float64, folded)
	for o := range outer {
		for i := range inner {
			for f := range run {
				run[f] = float64(values[(o*folded+f)*inner+i])
			}
			result[o*inner+i] = folds[part.Fold](run)
		}
	}
	return result
}

var folds = [...]func([]float64) float64{
	program.Sum:      sum,
	program.Largest:  slices.Max[[]float64],
	program.Smallest: slices.Min[[]float64],
	program.ArgMax:   func(values []float64) float64 { return float64(argMax(values)) },
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func argMax(values []float64) (at int) {
	best := math.Inf(-1)
	for i, v := range values {
		if v > best {
			at, best = i, v
		}
	}
	return at
}

func logSoftmax(x tensor.Tensor) []float64 {
	result := load(x)
	for row := range slices.Chunk(result, x.Shape.Last()) {
		largest, total := slices.Max(row), 0.0
		for _, v := range row {
			total += math.Exp(v - largest)
		}
		for i, v := range row {
			row[i] = v - largest - math.Log(total)
		}
	}
	return result
}
