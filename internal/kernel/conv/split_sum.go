package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
)

const (
	// nominalThreads stands in for the number of threads, which must not change the order of a sum.
	nominalThreads = 4
	// addChunkLen is the number of elements that one chunk adds up.
	addChunkLen = 4096
)

// splitSum divides the sum over pixels in a kernel's gradient into parts, like split-K on a GPU. A small kernel has
// too few elements to share among threads otherwise.
// The first part is summed in the gradient itself, and the others in scratch.
type splitSum struct {
	gemm.Split
	level        isa.Level
	elements     gemm.Split
	grad, others []float32
}

// splitSum divides a sum over blocks into parts of at least fewest blocks each. The gradient's elements alone
// already give that many chunks of work.
func (p *problem) splitSum(blocks, fewest, chunks int) splitSum {
	count := min(blocks/fewest, gemm.Chunks(nominalThreads, p.work())/chunks)
	count = min(count, 1+p.maxScratch/2/p.kernelLen()) // Half of the scratch is left for the workers.
	return splitSum{
		Split:    gemm.SplitInto(blocks, count, 1),
		level:    p.level,
		elements: gemm.SplitBy(p.kernelLen(), addChunkLen, gemm.PanelWidth(p.level)),
	}
}

func (s *splitSum) stride() int { return gemm.WholeLines(s.elements.Len) }

func (s *splitSum) scratchLen() int { return (s.Count - 1) * s.stride() }

// start begins a run, and gives the scratch that is left.
func (s *splitSum) start(grad, scratch []float32) []float32 {
	s.grad, s.others = grad, scratch
	return scratch[s.scratchLen():]
}

// sum is where a part's sum goes.
func (s *splitSum) sum(part int) []float32 {
	if part == 0 {
		return s.grad
	}
	return s.others[(part-1)*s.stride():]
}

// add ends a run, by adding the other parts to the first.
func (s *splitSum) add(t *team.Team) {
	if s.Count > 1 {
		t.Run(s.elements.Count, s)
	}
}

func (s *splitSum) Do(chunk, _ int) {
	elements, one := s.elements.At(chunk), [1]float32{1}
	product := gemm.Product{
		A: one[:], B: s.others[elements.From:], C: s.grad[elements.From:], Accumulate: true,
		Rows: gemm.Once, Cols: elements.Len, Sum: oneLoop(gemm.Axis{Len: s.Count - 1, B: s.stride()}),
	}
	product.Run(s.level)
}
