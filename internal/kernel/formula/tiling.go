package formula

import (
	"slices"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/tensor"
)

// blockLen is the most elements in a block. The terms that are live at once then fit in the first-level cache.
const blockLen = 1024

// axis is one axis of a formula's shape, with the stride of each input along it.
type axis struct {
	n       int
	strides []int
}

// tiling cuts a shape into blocks, which are numbered in row order. A block is a few steps along one axis, the cut,
// with all of the later axes. A line is the blocks that share an index on every earlier axis.
//
// So a block is consecutive elements, both of the whole and of each input.
type tiling struct {
	before  []axis
	cut     axis
	after   []axis
	stepLen int // elements in one step along the cut
	steps   int // steps in a block, but for the last of a line
	perLine int // blocks in a line
	blocks  int
}

// newTiling tiles shape, to which the inputs broadcast. Axes are not merged across the start of those in borders.
func newTiling(shape tensor.Shape, in []tensor.Type, borders ...int) tiling {
	axes := mergeAxes(shape, in, borders)
	cut, stepLen := len(axes)-1, 1
	for ; cut > 0 && stepLen*axes[cut].n <= blockLen; cut-- {
		stepLen *= axes[cut].n
	}
	n, most := axes[cut].n, blockLen/stepLen
	steps := kernel.Chunks(n, kernel.Chunks(n, most)) // as even as can be
	if padded := kernel.Pad(steps); padded <= min(n, most) {
		steps = padded
	}
	perLine := kernel.Chunks(n, steps)
	return tiling{axes[:cut], axes[cut], axes[cut+1:], stepLen, steps, perLine, shape.Size() / (n * stepLen) * perLine}
}

// blockLen is the number of elements in a full block.
func (t *tiling) blockLen() int { return t.steps * t.stepLen }

// mergeAxes gives as few axes as describe the broadcast, but at least one.
func mergeAxes(shape tensor.Shape, in []tensor.Type, borders []int) []axis {
	strides := make([][]int, len(in))
	for i, t := range in {
		strides[i] = t.Shape.Strides(shape)
	}
	var axes []axis
	mayMerge := false
	for a, n := range shape {
		if mayMerge = mayMerge && !slices.Contains(borders, a); n == 1 {
			continue
		}
		next := axis{n, make([]int, len(in))}
		for i := range in {
			next.strides[i] = strides[i][a]
		}
		follows := func(outer, inner int) bool { return outer == inner*n }
		if last := len(axes) - 1; mayMerge && slices.EqualFunc(axes[last].strides, next.strides, follows) {
			next.n *= axes[last].n
			axes = axes[:last]
		}
		axes, mayMerge = append(axes, next), true
	}
	if len(axes) == 0 {
		return []axis{{1, make([]int, len(in))}}
	}
	return axes
}

// block is the place of a block: len elements from at on, which start at a step along the cut of a line.
// With a fifth field it would be copied through memory, behind the last block's stores.
type block struct{ at, len, line, step int }

func (t *tiling) block(number int) block {
	line, step := number/t.perLine, number%t.perLine*t.steps
	return block{(line*t.cut.n + step) * t.stepLen, t.stepsFrom(step) * t.stepLen, line, step}
}

// stepsFrom is the number of steps in the block that starts at step.
func (t *tiling) stepsFrom(step int) int { return min(t.steps, t.cut.n-step) }
