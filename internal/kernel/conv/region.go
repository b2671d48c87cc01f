package conv

import (
	"math"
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
	return src, p.padded[axis] || src >= 0 && src < [3]int{p.src.d, p.src.h, p.src.w}[axis]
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

// reach is the part of an axis of src that is read for a span of dst.
func reach(bands []band, span gemm.Span) gemm.Span {
	from, to := math.MaxInt, math.MinInt
	for _, b := range bands {
		if b = b.within(span); b.dst.count > 0 && b.taps.count > 0 {
			from, to = min(from, b.src), max(to, b.src+(b.dst.count-1)*b.srcPerDst+(b.taps.count-1)*b.srcPerTap+1)
		}
	}
	if from > to {
		return gemm.Span{}
	}
	return gemm.Span{From: from, Len: to - from}
}

// region is a set of pixels of dst that use the same taps. Its axes step by elements of src in A, by pixels of dst in B,
// and by taps in C.
type region struct {
	pixels, taps  [3]gemm.Axis // planes, rows, columns
	src, dst, tap int          // where the axes start
}

// layout says where the pixels of one sample of src lie.
type layout struct {
	origin int // of the first pixel, which may be outside the memory
	steps  [3]int
}

func (s volumes) layout(sample int) layout {
	return layout{s.pixel(sample, 0, 0, 0) * s.c, [3]int{s.h * s.w * s.c, s.w * s.c, s.c}}
}

func (p *problem) region(sample int, src layout, bands *[3]band) region {
	r, inSrc := region{src: src.origin, dst: p.dst.pixel(sample, 0, 0, 0)}, src.steps
	inDst := [3]int{p.dst.h * p.dst.w, p.dst.w, 1}
	inKernel := [3]int{p.window.Size[1] * p.window.Size[2], p.window.Size[2], 1}
	if bands[0].taps.count*bands[1].taps.count*bands[2].taps.count == 0 { // the region reads nothing, and may lie beyond src
		r.src, inSrc = 0, [3]int{}
	}
	for axis := range bands {
		b := &bands[axis]
		r.pixels[axis] = gemm.Axis{Len: b.dst.count, A: b.srcPerDst * inSrc[axis], B: b.dst.step * inDst[axis]}
		r.taps[axis] = gemm.Axis{Len: b.taps.count, A: b.srcPerTap * inSrc[axis], C: b.taps.step * inKernel[axis]}
		r.src, r.dst, r.tap = r.src+b.src*inSrc[axis], r.dst+b.dst.first*inDst[axis], r.tap+b.taps.first*inKernel[axis]
	}
	return r
}

// rows is the loops over the region's pixels, in a product whose C is dst.
func (r *region) rows(filters int) loopNest {
	rows := loopNest{gemm.Once}
	for i, pixels := range r.pixels {
		rows[1+i] = gemm.Axis{Len: pixels.Len, A: pixels.A, C: pixels.B * filters}
	}
	return rows
}

// sum is the loops over the region's taps and some channels, in a product whose B is weights [taps, channels, stride].
func (r *region) sum(channels, stride int) loopNest {
	sum := loopNest{3: {Len: channels, A: 1, B: stride}}
	for i, taps := range r.taps {
		sum[i] = gemm.Axis{Len: taps.Len, A: taps.A, B: taps.C * channels * stride}
	}
	return sum
}

func (r *region) hasTaps() bool { return r.taps[0].Len*r.taps[1].Len*r.taps[2].Len > 0 }

// regions holds the bands of each axis.
type regions struct{ planes, rows, cols []band }

func (p *problem) regions() regions { return regions{p.bands(0), p.bands(1), p.bands(2)} }

// eachRegion visits the regions that make up a block.
func (p *problem) eachRegion(all regions, b block, src layout, visit func(region)) {
	for _, planes := range all.planes {
		if planes = planes.within(b.planes); planes.dst.count == 0 {
			continue
		}
		for _, rows := range all.rows {
			if rows = rows.within(b.rows); rows.dst.count == 0 {
				continue
			}
			for _, cols := range all.cols {
				visit(p.region(b.sample, src, &[3]band{planes, rows, cols}))
			}
		}
	}
}
