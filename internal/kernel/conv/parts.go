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

// parts cuts the sum behind a kernel's gradient, because a small kernel has too few elements to share among threads.
// The first part is summed in the gradient itself, and the others in scratch.
type parts struct {
	gemm.Split
	level        isa.Level
	elements     gemm.Split
	grad, others []float32
}

// parts cuts a sum over some blocks into parts of at least so many, given the number of chunks that the gradient's elements make.
func (p *problem) parts(blocks, fewest, chunks int) parts {
	count := min(blocks/fewest, gemm.Chunks(nominalThreads, p.work())/chunks)
	count = min(count, 1+p.room/2/p.kernelLen()) // half the room is for the workers
	return parts{
		Split:    gemm.SplitInto(blocks, count, 1),
		level:    p.level,
		elements: gemm.SplitBy(p.kernelLen(), addChunkLen, gemm.PanelWidth(p.level)),
	}
}

func (s *parts) stride() int { return gemm.WholeLines(s.elements.Len) }

func (s *parts) scratchLen() int { return (s.Count - 1) * s.stride() }

// start begins a run, and gives the scratch that is left.
func (s *parts) start(grad, scratch []float32) []float32 {
	s.grad, s.others = grad, scratch
	return scratch[s.scratchLen():]
}

// sum is where a part's sum goes.
func (s *parts) sum(part int) []float32 {
	if part == 0 {
		return s.grad
	}
	return s.others[(part-1)*s.stride():]
}

// add ends a run, by adding the other parts to the first.
func (s *parts) add(t *team.Team) {
	if s.Count > 1 {
		t.Run(s.elements.Count, s)
	}
}

func (s *parts) Do(chunk, _ int) {
	elements, one := s.elements.At(chunk), [1]float32{1}
	product := gemm.Product{
		A: one[:], B: s.others[elements.From:], C: s.grad[elements.From:], Add: true,
		Rows: gemm.Once, Cols: elements.Len, Sum: nest{gemm.Once, gemm.Once, {Len: s.Count - 1, B: s.stride()}},
	}
	product.Run(s.level)
}
