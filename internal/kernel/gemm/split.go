package gemm

// Span is Len consecutive indices.
type Span struct{ From, Len int }

// End is the index after the last.
func (s Span) End() int { return s.From + s.Len }

// Split cuts the indices below Len into Count spans. They start on multiples of Unit, and are otherwise of equal length.
type Split struct{ Len, Count, Unit int }

// SplitInto cuts n indices into count spans, or as many as there are units.
func SplitInto(n, count, unit int) Split {
	return Split{n, max(1, min(count, CeilDiv(n, unit))), unit}
}

// SplitBy cuts n indices into the fewest spans that are no longer than size, or than one unit.
func SplitBy(n, size, unit int) Split {
	return SplitInto(n, CeilDiv(CeilDiv(n, unit), max(1, size/unit)), unit)
}

// At is span i.
func (s Split) At(i int) Span {
	units := CeilDiv(s.Len, s.Unit)
	from := i * units / s.Count * s.Unit
	return Span{from, min((i+1)*units/s.Count*s.Unit, s.Len) - from}
}

// Longest is a bound on the length of the spans.
func (s Split) Longest() int { return min(CeilDiv(CeilDiv(s.Len, s.Unit), s.Count)*s.Unit, s.Len) }

// CeilDiv is n/d, rounded up.
func CeilDiv(n, d int) int { return (n + d - 1) / d }

// Line is the number of float32s in a cache line.
const Line = 16

// WholeLines rounds a number of float32s up to whole cache lines.
func WholeLines(n int) int { return CeilDiv(n, Line) * Line }

// OddLines rounds up to an odd number of cache lines. Rows that lie so far apart use every set of the cache.
func OddLines(n int) int { return WholeLines(n) | Line }

// minChunkWork is the number of multiplications that repays handing a chunk to another core: about 2 µs.
const minChunkWork = 1 << 18

// Chunks is how many chunks to aim for, given the multiplications in all of them.
// There are several for each thread, so that a thread that falls behind delays the others only briefly.
func Chunks(threads, work int) int {
	if threads <= 1 {
		return 1
	}
	return max(1, min(4*threads, work/minChunkWork))
}
