// Package vec holds the SIMD routines that kernels and input ops are built from, for each instruction set.
// They run on the calling goroutine, and allocate nothing.
//
// The result of an elementwise routine never depends on the element's position, or on its slice's length or alignment.
package vec

import (
	"slices"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Kernels holds the routines of one level.
type Kernels struct {
	// Unary, Binary and Where apply an opcode at each element of dst. Each argument is at least as long as dst, and
	// may be dst, or else is one element that stands for all.
	//
	// Functions are within 4 ulp, and Lgamma within 6. But Digamma, and Lgamma below -½, are differences of larger
	// terms: near their roots, only the absolute error is small. The same holds for GELU, SiLU and their slopes below 1.
	Unary  [program.Opcodes]func(dst, a []float32)
	Binary [program.Opcodes]func(dst, a, b []float32)
	Where  func(dst, a, b, c []float32)

	// The rest may be assembly that checks no bounds, so they are called through wrappers that do.

	chain func(dst []float32, operands [][]float32, start int, links []Link)

	fill          func(dst []float32, value float32)
	scaleAdd      func(dst, src []float32, scale, offset float32)
	scaleAddBytes func(dst []float32, src []uint8, scale, offset float32) // whole groups only
	mulAdd        func(dst, src, scales, offsets []float32)
	addDeviations func(sums, squares, x, origins []float32)
	clip          func(dst, src []float32, low, high float32)
	lerp          func(dst, a, b []float32, t float32)

	toFloat32, fromFloat32 [tensor.BFloat16 + 1]func(floats []float32, data []byte) // whole groups only; nil if not faster

	copyRows, fillRows, transpose func(dst, src []float32, rows, width, dstStride, srcStride int)
	weightedSum                   func(dst, src []float32, width int, counts, offsets []int, weights []float32)

	foldRuns    [program.ArgMax + 1]func(dst, src []float32, folded int)
	foldColumns [program.ArgMax + 1]func(dst, src []float32, outer, folded, inner int)

	expRows   func(x, shifts, sums []float32, width int)
	scaleRows func(x, factors []float32, width int)

	maxPool, avgPool         poolFunc
	maxPoolGrad, avgPoolGrad poolGradFunc

	update              [program.RMSProp + 1]updateFunc
	uniform             func(dst []float32, key uint64, start int)
	roundStochastically func(noise, x []float32, steps, smallest, largest float32)
}

// group is a number of elements that fills whole vectors at every level.
const group = 16

var (
	levels = makeLevels()
	best   = For(isa.Best())
)

// For gives the routines of a level, which the processor must support.
func For(level isa.Level) *Kernels { return &levels[level] }

func makeLevels() *[isa.Levels]Kernels {
	var all [isa.Levels]Kernels
	for level := range all {
		all[level] = portable()
	}
	useAssembly(&all)
	return &all
}

func portable() Kernels {
	return Kernels{
		Unary: unaryGo, Binary: binaryGo, Where: whereGo, chain: chainGo,
		fill: fillGo, scaleAdd: scaleAddGo[float32], scaleAddBytes: scaleAddGo[uint8], mulAdd: mulAddGo, addDeviations: addDeviationsGo, clip: clipGo, lerp: lerpGo,
		copyRows: copyRowsGo, fillRows: fillRowsGo, transpose: transposeGo, weightedSum: weightedSumGo,
		foldRuns: foldRunsGo, foldColumns: foldColumnsGo, expRows: expRowsGo, scaleRows: scaleRowsGo,
		maxPool: maxPoolGo, avgPool: avgPoolGo, maxPoolGrad: maxPoolGradGo, avgPoolGrad: avgPoolGradGo,
		update: updateGo, uniform: uniformGo, roundStochastically: roundStochasticallyGo,
	}
}

// first is s[:n], but panics if that would reach past the length of s.
func first[T any](s []T, n int) []T { return slices.Clip(s)[:n] }
