package bf16

import (
	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/tensor"
)

// workspace is one worker's scratch.
type workspace struct {
	a, panel, staging []uint16
	sums, bias, row   []float32
}

// workspaceLens gives the float32s in each field of a workspace. All are whole cache lines.
func (p *product) workspaceLens() (a, panel, staging, sums, row int) {
	rows, cols := p.rows.Longest(), roundUp(p.cols.Longest(), lanes)
	pairs := roundUp(min(p.parts.Len, maxDepth), 2*lanes) / 2
	a, panel = pairs*oddLines(rows), pairs*panelWidth
	if staging = panel; p.a.depthMajor {
		staging = max(a, panel)
	}
	return a, panel, staging, roundUp(rows, tileRows) * cols, cols
}

func (p *product) workspace(scratch []float32) workspace {
	floats := func(n int) (taken []float32) {
		taken, scratch = scratch[:n:n], scratch[n:]
		return taken
	}
	halves := func(n int) []uint16 { return tensor.View[uint16](tensor.Bytes(floats(n))) }
	a, panel, staging, sums, row := p.workspaceLens()
	return workspace{halves(a), halves(panel), halves(staging), floats(sums), floats(row), floats(row)}
}

func (p *product) workerLen() int {
	a, panel, staging, sums, row := p.workspaceLens()
	return a + panel + staging + sums + 2*row
}

// partLen is the size of the whole result, in whole tiles.
func (p *product) partLen() int {
	return p.batches * roundUp(p.rows.Len, tileRows) * roundUp(p.cols.Len, lanes)
}

// partialsLen is the scratch that the workers share.
func (p *product) partialsLen() int {
	if p.parts.Count == 1 {
		return 0
	}
	return p.parts.Count * p.partLen()
}

func (p *product) scratchLen() int { return p.partialsLen() + p.workers*p.workerLen() }

// oddLines is room for a pair from each of so many rows, in whole tiles. It is an odd number of cache lines, so that
// steps of this length use every set of the cache.
func oddLines(rows int) int { return roundUp(roundUp(rows, tileRows), lanes) | lanes }

func roundUp(n, unit int) int { return kernel.Chunks(n, unit) * unit }
