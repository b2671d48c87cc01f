package gemm

import (
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
)

// PartialSums divides a long sum into parts, like split-K on a GPU, where a result has too few elements to share among
// threads. The first part is summed in the result itself, and the others in scratch.
type PartialSums struct {
	Split
	level          isa.Level
	elements       Split
	result, others []float32
}

// NewPartialSums takes the division of the sum, which must not depend on the number of threads, and the result's length.
func NewPartialSums(level isa.Level, parts Split, elements int) PartialSums {
	const chunkLen = 4096
	return PartialSums{Split: parts, level: level, elements: SplitBy(elements, chunkLen, PanelWidth(level))}
}

func (s *PartialSums) stride() int { return WholeLines(s.elements.Len) }

// ScratchLen is the number of float32s that the parts take.
func (s *PartialSums) ScratchLen() int { return (s.Count - 1) * s.stride() }

// Start begins a run, and gives the scratch that is left.
func (s *PartialSums) Start(result, scratch []float32) []float32 {
	s.result, s.others = result, scratch
	return scratch[s.ScratchLen():]
}

// Sum is where a part's sum goes.
func (s *PartialSums) Sum(part int) []float32 {
	if part == 0 {
		return s.result
	}
	return s.others[(part-1)*s.stride():]
}

// Add ends a run, by adding the other parts to the first.
func (s *PartialSums) Add(t *team.Team) {
	if s.Count > 1 {
		t.Run(s.elements.Count, s)
	}
}

// Do runs one chunk of Add.
func (s *PartialSums) Do(chunk, _ int) {
	elements, one := s.elements.At(chunk), [1]float32{1}
	product := Product{
		A: one[:], B: s.others[elements.From:], C: s.result[elements.From:], Accumulate: true,
		Rows: Once, Cols: elements.Len, Sum: [3]Axis{Once, Once, {Len: s.Count - 1, B: s.stride()}},
	}
	product.Run(s.level)
}
