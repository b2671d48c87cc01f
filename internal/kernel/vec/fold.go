package vec

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/program"
)

var negativeInfinity = float32(math.Inf(-1))

// Fold reduces src [outer, folded, inner] to dst [outer, inner]. Sums are plain, so folded should be a few thousand
// at most. Vectors run along inner, or along folded if inner is 1: transpose first if both are short.
func (k *Kernels) Fold(fold program.Fold, dst, src []float32, folded, inner int) {
	src = first(src, len(dst)*folded)
	if inner == 1 {
		k.foldRuns[fold](dst, src, folded)
	} else {
		k.foldColumns[fold](dst, src, len(dst)/inner, folded, inner)
	}
}

var foldRunsGo = [...]func(dst, src []float32, folded int){
	program.Sum:      eachRun(sum),
	program.Largest:  eachRun(slices.Max[[]float32]),
	program.Smallest: eachRun(slices.Min[[]float32]),
	program.ArgMax:   func(dst, src []float32, folded int) { argMaxColumnsGo(dst, src, len(dst), folded, 1) },
}

var foldColumnsGo = [...]func(dst, src []float32, outer, folded, inner int){
	program.Sum:      eachRow(binaryGo[program.Add]),
	program.Largest:  eachRow(binaryGo[program.Max]),
	program.Smallest: eachRow(binaryGo[program.Min]),
	program.ArgMax:   argMaxColumnsGo,
}

func eachRun(fold func([]float32) float32) func(dst, src []float32, folded int) {
	return func(dst, src []float32, folded int) {
		for i := range dst {
			dst[i] = fold(src[i*folded:][:folded])
		}
	}
}

func eachRow(combine func(dst, a, b []float32)) func(dst, src []float32, outer, folded, inner int) {
	return func(dst, src []float32, outer, folded, inner int) {
		for o := range outer {
			result, rows := dst[o*inner:][:inner], src[o*folded*inner:]
			copy(result, rows)
			for row := 1; row < folded; row++ {
				combine(result, result, rows[row*inner:])
			}
		}
	}
}

func sum(values []float32) float32 {
	var total float64
	for _, v := range values {
		total += float64(v)
	}
	return float32(total)
}

func argMaxColumnsGo(dst, src []float32, outer, folded, inner int) {
	for o := range outer {
		for i := range inner {
			largest, at := negativeInfinity, 0
			for row := range folded {
				if v := src[(o*folded+row)*inner+i]; v > largest {
					largest, at = v, row
				}
			}
			dst[o*inner+i] = float32(at)
		}
	}
}

// AddDeviations adds x - origins to sums, and its square to squares.
func (k *Kernels) AddDeviations(sums, squares, x, origins []float32) {
	k.addDeviations(first(sums, len(x)), first(squares, len(x)), x, first(origins, len(x)))
}

func addDeviationsGo(sums, squares, x, origins []float32) {
	for i, v := range x {
		deviation := v - origins[i]
		sums[i] += deviation
		squares[i] += deviation * deviation
	}
}
