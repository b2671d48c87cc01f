package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// volumes is the shape of a batch of volumes. Each is a stack of d planes.
type volumes struct{ n, d, h, w, c int }

// newVolumes takes a batch of sequences for the rows of one plane.
func newVolumes(s tensor.Shape) volumes {
	if len(s) == 3 {
		return volumes{1, 1, s[0], s[1], s[2]}
	}
	s = program.Volume(s)
	return volumes{s[0], s[1], s[2], s[3], s[4]}
}

// pixel is the number of a pixel in the batch.
func (s volumes) pixel(n, z, y, x int) int { return ((n*s.d+z)*s.h+y)*s.w + x }

// problem is a convolution from src to dst. Channels are those of src, and filters those of dst.
//
// The gradient of the input is the transposed problem, from dy to dx, whose kernel is mirrored and has its last
// two axes swapped. The gradient of the kernel has x as src and dy as dst.
type problem struct {
	window     program.Window
	groups     int
	src, dst   volumes
	rows, cols gemm.Span // the part of each plane of dst that is computed
	transposed bool
	kernelGrad bool
	padded     [3]bool // along these axes, what lies beyond src is read as zeros, instead of being left out
	level      isa.Level
	maxScratch int // the float32s of scratch that may be used
	workers    workerPool
}

// foldBatch makes the whole batch one volume if each plane is convolved by itself, as images are. A block of work can
// then hold several small samples.
func (p *problem) foldBatch() {
	w := &p.window
	if w.Size[program.Depth] == 1 && w.Stride[program.Depth] == 1 && w.Pad[program.Depth] == 0 && p.src.d == p.dst.d {
		p.src.n, p.src.d = 1, p.src.n*p.src.d
		p.dst.n, p.dst.d = 1, p.src.d
	}
}

// taps is the number of positions in the kernel's window.
func (p *problem) taps() int { return p.window.Taps() }

// planeTaps is the depth of the window.
func (p *problem) planeTaps() int { return p.window.Size[program.Depth] }

// phases is the number of neighbouring positions along each axis of dst that use different taps.
func (p *problem) phases() [3]int {
	if p.transposed {
		return p.window.Stride
	}
	return [3]int{1, 1, 1}
}

// channels and filters count those in one group.
func (p *problem) channels() int { return p.src.c / p.groups }
func (p *problem) filters() int  { return p.dst.c / p.groups }

func (p *problem) kernelLen() int { return p.taps() * p.channels() * p.dst.c }

func (p *problem) pixels() int { return p.dst.n * p.dst.d * p.rows.Len * p.cols.Len }

// work is the number of multiplications in the direct form.
func (p *problem) work() int {
	work := p.dst.n * p.channels() * p.dst.c
	for axis := range 3 {
		pairs := 0
		for _, b := range p.bands(axis) {
			pairs += b.dst.count * b.taps.count
		}
		work *= pairs
	}
	return work
}

func (p *problem) depthwise() bool { return p.groups > 1 && p.channels() == 1 && p.filters() == 1 }

// weights is the matrix [channels, filters] of one tap in one group. If the problem is depthwise, it is one row
// that spans all groups.
func (p *problem) weights(kernel []float32, tap, group int) gemm.Matrix {
	m := gemm.Matrix{Rows: p.channels(), Cols: p.filters(), Stride: p.dst.c}
	groupLen := m.Cols
	if p.transposed {
		tap, groupLen, m.Stride, m.Transposed = p.taps()-1-tap, m.Rows, p.src.c, true
	}
	if p.depthwise() {
		m.Cols, m.Transposed = p.dst.c, false
	}
	m.Data = kernel[tap*p.kernelLen()/p.taps()+group*groupLen:]
	return m
}

// panels divides the filters of each group into panels. A panel is the filters that are computed together.
type panels struct {
	groups int
	gemm.Split
}

func (p *problem) panels() panels {
	if p.depthwise() {
		return panels{1, gemm.SplitBy(p.dst.c, slabWidth, gemm.PanelWidth(p.level))}
	}
	return panels{p.groups, gemm.SplitBy(p.filters(), 0, gemm.PanelWidth(p.level))}
}

func (s panels) count() int { return s.groups * s.Count }

// stride is the distance between the rows of a packed panel.
func (s panels) stride() int { return gemm.WholeLines(s.Longest()) }

// panel is some filters of one group.
type panel struct {
	group   int
	filters gemm.Span // in the group
	src     int       // the first channel that they read
	dst     int       // the first of them, counted over all groups
}

func (p *problem) panel(s panels, i int) panel {
	group, filters := i/s.Count, s.At(i%s.Count)
	if p.depthwise() {
		return panel{0, filters, filters.From, filters.From}
	}
	return panel{group, filters, group * p.channels(), group*p.filters() + filters.From}
}

// blocks cuts the pixels of each sample into some whole planes, or some rows of one.
type blocks struct {
	samples      int
	planes, rows gemm.Split
	firstRow     int
}

func (p *problem) blocks(pixels int) blocks {
	rows := pixels / p.cols.Len
	return blocks{p.dst.n, gemm.SplitBy(p.dst.d, rows/p.rows.Len, 1), gemm.SplitBy(p.rows.Len, rows, 1), p.rows.From}
}

func (s blocks) count() int { return s.samples * s.planes.Count * s.rows.Count }

type block struct {
	sample       int
	planes, rows gemm.Span
}

func (s blocks) at(i int) block {
	b := block{i / s.rows.Count / s.planes.Count, s.planes.At(i / s.rows.Count % s.planes.Count), s.rows.At(i % s.rows.Count)}
	b.rows.From += s.firstRow
	return b
}
