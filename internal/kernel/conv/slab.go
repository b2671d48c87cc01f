package conv

import (
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/program"
)

const (
	// slabWidth is the most filters in a slab. A depthwise one has as many channels, so as to read whole pixels.
	slabWidth = 256
	// slabBlockLen is about the number of elements of src and dst in one slab at one block: half of a small second-level cache.
	slabBlockLen = 1 << 16
	// Pixels that are a multiple of aliasingStride apart fall into a few sets of the cache.
	aliasingStride = 64
)

// slab is some channels of src with filters that read them: several narrow groups, or part of a wide one.
type slab struct {
	groups            gemm.Span
	channels, filters gemm.Span // in each of those groups
}

// slabs divides a problem's groups, channels and filters.
type slabs struct{ groups, channels, filters gemm.Split }

// slabs has about so many channels and at most so many filters in each. Narrow groups stay whole.
func (p *problem) slabs(channels, filters int) slabs {
	if p.depthwise() {
		channels = slabWidth
	}
	s := slabs{
		groups:   gemm.SplitBy(p.groups, 1, 1),
		channels: gemm.SplitBy(p.channels(), channels, gemm.Line),
		filters:  gemm.SplitBy(p.filters(), filters, gemm.PanelWidth(p.level)),
	}
	if s.channels.Count == 1 && s.filters.Count == 1 {
		s.groups = gemm.SplitBy(p.groups, min(channels/p.channels(), filters/p.filters()), max(2*gemm.Lanes(p.level)/max(p.channels(), p.filters()), 1))
	}
	return s
}

func (s slabs) count() int { return s.groups.Count * s.channels.Count * s.filters.Count }

func (s slabs) at(i int) slab {
	return slab{s.groups.At(i / s.filters.Count / s.channels.Count), s.channels.At(i / s.filters.Count % s.channels.Count), s.filters.At(i % s.filters.Count)}
}

// slabBlocks has about so many elements of src and dst in each block and slab, or fewer if threads would be idle.
func (p *problem) slabBlocks(s slabs, elements, threads int) blocks {
	srcPerDst := float64(p.src.pixel(1, 0, 0, 0)) / float64(p.dst.pixel(1, 0, 0, 0))
	perPixel := s.groups.Longest() * (int(srcPerDst*float64(s.channels.Longest())) + s.filters.Longest())
	busy := gemm.CeilDiv(p.pixels(), gemm.CeilDiv(gemm.Chunks(threads, p.work()+memoryCost*p.pixels()*p.dst.c), s.count()))
	const fewestPixels = 256 // which give the regions at the edges of small planes long loops
	return p.blocks(min(elements/perPixel, max(busy, fewestPixels)))
}

// paddingPays reports whether multiplying zeros beside each row costs less than treating its ends apart.
func (p *problem) paddingPays() bool {
	taps := p.window.Size[program.Width]
	if p.window.Dilation[program.Width] > 1 {
		return false
	}
	if p.depthwise() { // A copy costs as much as several taps.
		return taps >= 5*p.window.Stride[program.Width] && p.dst.w > taps
	}
	return p.dst.w >= 2*taps
}

// halve cuts the channels or the filters into up to twice as many spans, if each still fills a vector.
func (s slabs) halve(spans *gemm.Split) bool {
	count := min(2*spans.Count, spans.Len/spans.Unit)
	if count <= spans.Count || s.groups.Longest() > 1 {
		return false
	}
	spans.Count = count
	return true
}

// inSrc and inDst give a slab's part of each pixel.
func (p *problem) inSrc(s slab) gemm.Span {
	return gemm.Span{From: s.groups.From*p.channels() + s.channels.From, Len: s.groups.Len * s.channels.Len}
}

func (p *problem) inDst(s slab) gemm.Span {
	return gemm.Span{From: s.groups.From*p.filters() + s.filters.From, Len: s.groups.Len * s.filters.Len}
}

// products is the number of products that a slab takes, and their width. A depthwise one takes all its groups at once.
func (p *problem) products(s slab) (count, cols int) {
	if p.depthwise() {
		return 1, s.groups.Len
	}
	return s.groups.Len, s.filters.Len
}
