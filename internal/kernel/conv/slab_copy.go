package conv

import "github.com/pipe/pipe/internal/kernel/gemm"

// slabCopy is the part of src that one block reads in one slab, copied to where it stays in cache. In src itself, a few
// channels of each pixel fall into a few sets of the cache.
type slabCopy struct {
	regions regions
	cols    gemm.Span // of src, with any padding
	shape   volumes   // of the largest copy; its pixels may have room to spare
	inPlace bool      // a copy would be no different from src
}

func (p *problem) slabCopy(b blocks, s slabs) slabCopy {
	c := slabCopy{regions: p.regions()}
	c.cols = reach(c.regions.cols, p.cols)
	longest := func(bands []band, s gemm.Split) (n int) {
		for i := range s.Count {
			n = max(n, reach(bands, s.At(i)).Len)
		}
		return n
	}
	c.shape = volumes{1, longest(c.regions.planes, b.planes), longest(c.regions.rows, b.rows), c.cols.Len, s.groups.Longest() * s.channels.Longest()}
	c.shape.d, c.shape.h = max(c.shape.d, 1), max(c.shape.h, 1)
	c.inPlace = c.cols.Len == 0 || (c.shape.c == p.src.c || p.depthwise()) && c.cols.From >= 0 && c.cols.End() <= p.src.w
	if c.shape.c > gemm.Line && s.groups.Count*s.channels.Count > 1 {
		c.shape.c = gemm.OddLines(c.shape.c)
	}
	return c
}

func (c *slabCopy) len() int {
	if c.inPlace {
		return 0
	}
	return gemm.WholeLines(c.shape.pixel(1, 0, 0, 0) * c.shape.c)
}

// fill copies some channels of what a block reads into scratch. It gives the data to read, and its layout.
func (c *slabCopy) fill(p *problem, scratch, src []float32, b block, channels gemm.Span) ([]float32, layout) {
	if c.inPlace {
		return src[channels.From:], p.src.layout(b.sample)
	}
	planes, rows, l := reach(c.regions.planes, b.planes), reach(c.regions.rows, b.rows), c.shape.layout(0)
	left := min(max(-c.cols.From, 0), c.cols.Len)
	inside := max(min(c.cols.End(), p.src.w)-c.cols.From-left, 0)
	for z := range planes.Len {
		for y := range rows.Len {
			row := scratch[z*l.steps[0]+y*l.steps[1]:][:l.steps[1]]
			clear(row[:left*c.shape.c])
			clear(row[(left+inside)*c.shape.c:])
			if inside > 0 {
				from := src[p.src.pixel(b.sample, planes.From+z, rows.From+y, c.cols.From+left)*p.src.c+channels.From:]
				gemm.Matrix{Data: from, Rows: inside, Cols: channels.Len, Stride: p.src.c}.Pack(p.level, row[left*c.shape.c:], c.shape.c)
			}
		}
	}
	l.origin = -planes.From*l.steps[0] - rows.From*l.steps[1] - c.cols.From*l.steps[2]
	return scratch, l
}

// lookAhead lists what fill will read.
func (c *slabCopy) lookAhead(l *gemm.Lookahead, p *problem, src []float32, b block, channels gemm.Span) {
	planes, rows := reach(c.regions.planes, b.planes), reach(c.regions.rows, b.rows)
	for z := planes.From; z < planes.End(); z++ {
		l.Add(p.src.pixels(src, block{b.sample, gemm.Span{From: z, Len: 1}, rows}, channels))
	}
}

// pixels is the matrix [pixels, channels] of a block.
func (s volumes) pixels(data []float32, b block, channels gemm.Span) gemm.Matrix {
	return gemm.Matrix{Data: data[s.offset(b)+channels.From:], Rows: b.planes.Len * b.rows.Len * s.w, Cols: channels.Len, Stride: s.c}
}

// offset is where a block starts.
func (s volumes) offset(b block) int { return s.pixel(b.sample, b.planes.From, b.rows.From, 0) * s.c }
