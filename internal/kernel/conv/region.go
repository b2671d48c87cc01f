package conv

import (
	"sort"

	"github.com/pipe/pipe/internal/kernel/gemm"
)

// progression is a sequence of evenly spaced numbers.
type progression struct{ first, count, step int }

// band is a set of positions along one axis of dst whose windows have the same taps inside src. A band along each
// axis makes a region, in which a convolution is a plain product that involves no padding.
type band struct {
	dst, taps progression
	src       int // the position in src that the first tap of the first position reads
	srcPerDst int // how far that moves from one position to the next
	srcPerTap int // and from one tap to the next
}

// bands covers the positions that are computed along an axis of the window.
func (p *problem) bands(axis int) []band {
	var bands []band
	span, step := [3]gemm.Span{{Len: p.dst.d}, p.rows, p.cols}[axis], p.bandAt(axis, 0).dst.step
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
	return src, src >= 0 && src < [3]int{p.src.d, p.src.h, p.src.w}[axis]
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
	pixels, taps  [3]gemm.Axis // planes, rows, columns
	src, dst, tap int          // where the axes start
}

func (p *problem) region(sample int, bands *[3]band) region {
	r := region{dst: p.dst.pixel(sample, 0, 0, 0)}
	inSrc := [3]int{p.src.h * p.src.w * p.src.c, p.src.w * p.src.c, p.src.c}
	inDst := [3]int{p.dst.h * p.dst.w, p.dst.w, 1}
	inKernel := [3]int{p.window.Size[1] * p.window.Size[2], p.window.Size[2], 1}
	if bands[0].taps.count*bands[1].taps.count*bands[2].taps.count == 0 { // the region reads nothing, and may lie beyond src
		inSrc = [3]int{}
	}
	r.src = sample * p.src.d * inSrc[0]
	for axis := range bands {
		b := &bands[axis]
		r.pixels[axis] = gemm.Axis{Len: b.dst.count, A: b.srcPerDst * inSrc[axis], B: b.dst.step * inDst[axis]}
		r.taps[axis] = gemm.Axis{Len: b.taps.count, A: b.srcPerTap * inSrc[axis], C: b.taps.step * inKernel[axis]}
		r.src, r.dst, r.tap = r.src+b.src*inSrc[axis], r.dst+b.dst.first*inDst[axis], r.tap+b.taps.first*inKernel[axis]
	}
	return r
}

func (r *region) hasTaps() bool { return r.taps[0].Len*r.taps[1].Len*r.taps[2].Len > 0 }

// regions holds the bands of each axis.
type regions struct{ planes, rows, cols []band }

func (p *problem) regions() regions { return regions{p.bands(0), p.bands(1), p.bands(2)} }

// eachRegion visits the regions that make up a block.
func (p *problem) eachRegion(all regions, b block, visit func(region)) {
	for _, planes := range all.planes {
		if planes = planes.within(b.planes); planes.dst.count == 0 {
			continue
		}
		for _, rows := range all.rows {
			if rows = rows.within(b.rows); rows.dst.count == 0 {
				continue
			}
			for _, cols := range all.cols {
				visit(p.region(b.sample, &[3]band{planes, rows, cols}))
			}
		}
	}
}
