package conv

import (
	"slices"

	"github.com/pipe/pipe/internal/kernel/gemm"
)

// tileAxis writes a convolution along one axis as sums of short ones that have neither stride nor dilation, since Winograd's form
// needs those. A long kernel is cut into parts. With a stride, each part takes taps that lie a stride apart. With a dilation,
// each tile takes positions that lie so far apart, and neighbouring tiles interleave.
type tileAxis struct {
	band       band          // without bounds, so that it has every tap
	parts      []progression // of the band's taps, the longest first
	interleave int
	outputs    int // of a tile
	taps       int // in a part, at most
	long       int // the number of parts that have so many
}

// tileAxis covers the positions of dst that use the same taps as first does. In a transposed convolution, those lie a stride apart.
func (p problem) tileAxis(axis, first, end, outputs, taps int) tileAxis {
	p.padded[axis] = true
	b := p.bandAt(axis, first)
	b.dst.count = gemm.CeilDiv(end-first, b.dst.step)
	common := gcd(b.srcPerDst, b.srcPerTap)
	a, step := tileAxis{band: b, interleave: b.srcPerTap / common, outputs: outputs, taps: taps}, b.srcPerDst/common
	for phase := range min(step, b.taps.count) {
		for tap := phase; tap < b.taps.count; tap += taps * step {
			part := progression{tap, min(taps, gemm.CeilDiv(b.taps.count-tap, step)), step}
			if a.parts = append(a.parts, part); part.count == taps {
				a.long++
			}
		}
	}
	slices.SortStableFunc(a.parts, func(x, y progression) int { return y.count - x.count })
	return a
}

func (a *tileAxis) side() int { return a.outputs + a.taps - 1 }

func (a *tileAxis) tiles() int {
	return min(a.interleave, a.band.dst.count) * gemm.CeilDiv(a.band.dst.count, a.interleave*a.outputs)
}

// partsAt is the number of parts that matter at a point. The last point is ∞, at which a kernel is its last tap, so it leaves out
// the short parts.
func (a *tileAxis) partsAt(point int) int {
	if point == a.side()-1 {
		return a.long
	}
	return len(a.parts)
}

// multiplications is their number for one tile.
func (a *tileAxis) multiplications() int { return (a.side()-1)*len(a.parts) + a.long }

// kernelTaps gives a part's taps in the window.
func (a *tileAxis) kernelTaps(part int) progression {
	all, own := a.band.taps, a.parts[part]
	return progression{all.first + own.first*all.step, own.count, own.step * all.step}
}

// gridAxis says where tiles lie along one axis of src or dst.
type gridAxis struct {
	first, unit int // the first position, and the distance from there for each position of the band
	side, size  int // of a tile, and of the axis
	axis        *tileAxis
}

func (a *tileAxis) inSrc(part, size int) gridAxis {
	return gridAxis{a.band.src + a.parts[part].first*a.band.srcPerTap, a.band.srcPerDst, a.side(), size, a}
}

func (a *tileAxis) inDst() gridAxis {
	dst := a.band.dst
	return gridAxis{dst.first, dst.step, a.outputs, dst.first + (dst.count-1)*dst.step + 1, a}
}

// step is the distance between the positions of one tile.
func (g *gridAxis) step() int { return g.unit * g.axis.interleave }

// tile gives a tile's first position, and those of its own that lie inside the axis.
func (g *gridAxis) tile(i int) (corner int, inside gemm.Span) {
	corner, step := g.first+i*g.axis.outputs*g.unit, g.step()
	if phases := min(g.axis.interleave, g.axis.band.dst.count); g.axis.interleave > 1 {
		corner = g.first + i%phases*g.unit + i/phases*g.axis.outputs*step
	}
	if corner >= 0 && corner+(g.side-1)*step < g.size {
		return corner, gemm.Span{Len: g.side}
	}
	before := func(limit int) int { return min(gemm.CeilDiv(max(limit-corner, 0), step), g.side) }
	return corner, gemm.Span{From: before(0), Len: before(g.size) - before(0)}
}
