package conv

import (
	"sort"

	"github.com/pipe/pipe/internal/kernel/gemm"
)

// progression is a sequence of evenly spaced numbers.
type progression struct{ first, count, step int }

// band is a set of positions along one axis of dst whose windows have the same taps inside src. A band of rows and a
// band of columns make a region, in which a convolution is a plain product that involves no padding.
type band struct {
	dst, taps progression
	src       int // the position in src that the first tap of the first position reads
	srcPerDst int // how far that moves from one position to the next
	srcPerTap int // and from one tap to the next
}

// bands covers the rows (axis 0) or the columns (axis 1) that are computed.
func (p *problem) bands(axis int) []band {
	var bands []band
	span, step := [2]gemm.Span{p.rows, p.cols}[axis], p.bandAt(axis, 0).dst.step
	for first := span.From; first < min(span.From+step, span.End()); first++ {
		for at := first; at < span.End(); {
			next := p.bandAt(axis, at)
			if next.taps.count > 0 { // The positions that use the same taps are consecutive.
				differs := func(i int) bool { return p.bandAt(axis, at+i*step).taps != next.taps }
				next.dst.count = sort.Search(gemm.CeilDiv(span.End()-at, step), differs)
			}
			if last := len(bands) - 1; at > first && next.taps == bands[last].taps {
				bands[last].dst.count += next.dst.count
			} else {
				bands = append(bands, next)
			}
			at += next.dst.count * step
		}
	}
	return bands
}

// bandAt is the band of one position.
func (p *problem) bandAt(axis, at int) band {
	stride, dilation := p.window.Stride[axis], p.window.Dilation[axis]
	b := band{dst: progression{at, 1, 1}, taps: progression{step: 1}, srcPerDst: stride, srcPerTap: dilation}
	if p.transposed { // Only positions a stride apart use the same taps.
		common := gcd(stride, dilation)
		b.dst.step, b.taps.step, b.srcPerDst, b.srcPerTap = stride, stride/common, 1, dilation/common
	}
	for tap := p.window.Size[axis] - 1; tap >= 0; tap-- {
		if src, inside := p.inputAt(axis, at, tap); inside {
			b.src, b.taps.first = src, tap
			b.taps.count++
		}
	}
	return b
}

// inputAt returns the position in src that a position in dst reads at a tap, if there is one.
func (p *problem) inputAt(axis, at, tap int) (src int, inside bool) {
	src = at*p.window.Stride[axis] - p.window.Pad[axis] + tap*p.window.Dilation[axis]
	if p.transposed {
		spread := at + p.window.Pad[axis] - (p.window.Size[axis]-1-tap)*p.window.Dilation[axis]
		if spread%p.window.Stride[axis] != 0 {
			return 0, false
		}
		src = spread / p.window.Stride[axis]
	}
	return src, src >= 0 && src < [2]int{p.src.h, p.src.w}[axis]
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// within is the part of the band that lies in a span, which may be empty.
func (b band) within(span gemm.Span) band {
	before := func(limit int) int { return min(gemm.CeilDiv(max(limit-b.dst.first, 0), b.dst.step), b.dst.count) }
	skipped := before(span.From)
	b.dst = progression{b.dst.first + skipped*b.dst.step, before(span.End()) - skipped, b.dst.step}
	b.src += skipped * b.srcPerDst
	return b
}

// region is a set of pixels of dst that use the same taps. Its axes step by elements of src in A, by pixels of dst in B,
// and by taps in C.
type region struct {
	pixels        [3]gemm.Axis // images, rows, columns
	taps          [2]gemm.Axis // rows, columns
	src, dst, tap int          // where the axes start
}

func (p *problem) region(images gemm.Span, rows, cols band) region {
	row, col := p.src.w*p.src.c, p.src.c
	if rows.taps.count == 0 || cols.taps.count == 0 { // the region reads nothing, and may lie beyond src
		row, col = 0, 0
	}
	return region{
		pixels: [3]gemm.Axis{
			{Len: images.Len, A: p.src.h * row, B: p.dst.h * p.dst.w},
			{Len: rows.dst.count, A: rows.srcPerDst * row, B: rows.dst.step * p.dst.w},
			{Len: cols.dst.count, A: cols.srcPerDst * col, B: cols.dst.step},
		},
		taps: [2]gemm.Axis{
			{Len: rows.taps.count, A: rows.srcPerTap * row, C: rows.taps.step * p.window.Size[1]},
			{Len: cols.taps.count, A: cols.srcPerTap * col, C: cols.taps.step},
		},
		src: images.From*p.src.h*row + rows.src*row + cols.src*col,
		dst: p.dst.pixel(images.From, rows.dst.first, cols.dst.first),
		tap: rows.taps.first*p.window.Size[1] + cols.taps.first,
	}
}

func (r *region) hasTaps() bool { return r.taps[0].Len > 0 && r.taps[1].Len > 0 }

// regions holds the bands of both axes.
type regions struct{ rows, cols []band }

func (p *problem) regions() regions { return regions{p.bands(0), p.bands(1)} }

// eachRegion visits the regions that make up a block.
func (p *problem) eachRegion(all regions, b block, visit func(region)) {
	for _, rows := range all.rows {
		if rows = rows.within(b.rows); rows.dst.count == 0 {
			continue
		}
		for _, cols := range all.cols {
			visit(p.region(b.images, rows, cols))
		}
	}
}
