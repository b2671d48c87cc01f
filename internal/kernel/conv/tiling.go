package conv

import "github.com/pipe/pipe/internal/kernel/gemm"

// tiling covers the planes of dst with tiles, in blocks. The tiles of a block are listed plane by plane. It reads
// planeTaps-1 more planes than it writes, so each tap along the depth reads the same list from one plane further on.
type tiling struct {
	src, dst           tileGrid   // where the tiles lie in each
	planes, rows, cols gemm.Split // counted in tiles
	lists              [][]tile   // for each worker, space for the tiles of a block
}

// tileBlock is a block of the tiles of one sample.
type tileBlock struct {
	sample             int
	planes, rows, cols gemm.Span
}

func (b tileBlock) perPlane() int { return b.rows.Len * b.cols.Len }
func (b tileBlock) len() int      { return b.planes.Len * b.perPlane() }

func (p *problem) tiling() tiling {
	pad := p.window.Pad
	if p.transposed {
		for axis, size := range p.window.Size {
			pad[axis] = size - 1 - pad[axis]
		}
	}
	return tiling{
		src: tileGrid{p.src, inputSide, p.planeTaps() - 1, pad}, dst: tileGrid{shape: p.dst, side: outputSide},
		planes: gemm.Split{Len: p.dst.d},
		rows:   gemm.Split{Len: gemm.CeilDiv(p.rows.Len, outputSide)},
		cols:   gemm.Split{Len: gemm.CeilDiv(p.cols.Len, outputSide)},
	}
}

// planesPerExtra is how many planes a block should have for each extra plane that it has to transform.
const planesPerExtra = 8

// cut divides the tiles into blocks of at most the given number.
func (t *tiling) cut(tiles, workers int) {
	t.planes = gemm.SplitBy(t.planes.Len, max(tiles/(t.rows.Len*t.cols.Len), min(planesPerExtra*t.src.extraPlanes, tiles)), 1)
	tiles /= t.planes.Longest()
	t.rows = gemm.SplitBy(t.rows.Len, tiles/t.cols.Len, 1)
	t.cols = gemm.SplitBy(t.cols.Len, tiles, 1)
	for range workers {
		t.lists = append(t.lists, make([]tile, t.longest(&t.src)))
	}
}

func (t *tiling) count() int  { return t.dst.shape.n * t.planes.Len * t.rows.Len * t.cols.Len }
func (t *tiling) blocks() int { return t.dst.shape.n * t.planes.Count * t.rows.Count * t.cols.Count }

// longest is the most tiles that a block has in a grid.
func (t *tiling) longest(g *tileGrid) int {
	return (t.planes.Longest() + g.extraPlanes) * t.rows.Longest() * t.cols.Longest()
}

func (t *tiling) block(i int) tileBlock {
	slab := i / t.cols.Count / t.rows.Count
	return tileBlock{slab / t.planes.Count, t.planes.At(slab % t.planes.Count), t.rows.At(i / t.cols.Count % t.rows.Count), t.cols.At(i % t.cols.Count)}
}

// transform sets up the transform between a block of data, which is laid out as g says, and the rows of a stack.
// It is valid until the worker's next call.
func (t *tiling) transform(g *tileGrid, data []float32, b tileBlock, s matrixStack, worker int) transform {
	return transform{
		grid: data, perRow: g.shape.w * g.shape.c, perCol: g.shape.c, tiles: g.appendTiles(t.lists[worker][:0], b),
		points: s.data, perPoint: s.perPoint, perTile: s.perRow,
	}
}

// tileGrid is a batch of volumes, whose planes are seen as tiles that start every outputSide pixels.
type tileGrid struct {
	shape       volumes
	side        int
	extraPlanes int
	pad         [3]int
}

// corner is the first pixel of a tile along one axis.
func (g *tileGrid) corner(axis, tile int) int { return tile*outputSide - g.pad[axis] }

// prefetchChannels is how many channels are transformed, over all tiles, in the time that memory takes to answer.
const prefetchChannels = 64

func (g *tileGrid) appendTiles(list []tile, b tileBlock) []tile {
	const firstColumn = 0x01_01_01_01_01_01
	lead := gemm.CeilDiv(prefetchChannels, g.shape.c) // in tiles
	for plane := b.planes.From; plane < b.planes.End()+g.extraPlanes; plane++ {
		z := plane - g.pad[0]
		for row := b.rows.From; row < b.rows.End(); row++ {
			y := g.corner(1, row)
			rows := g.bitsInside(y, g.shape.h, 8) & firstColumn
			if z < 0 || z >= g.shape.d {
				rows = 0
			}
			for col := b.cols.From; col < b.cols.End(); col++ {
				x := g.corner(2, col)
				list = append(list, tile{g.shape.pixel(b.sample, z, y, x) * g.shape.c, rows * g.bitsInside(x, g.shape.w, 1), lead * outputSide * g.shape.c})
			}
		}
	}
	for i := range len(list) - lead {
		list[i].ahead = list[i+lead].offset - list[i].offset
	}
	return list
}

// bitsInside returns a mask with width bits for each position of a tile that starts at first. They are set if the
// position lies in [0, size).
func (g *tileGrid) bitsInside(first, size, width int) uint64 {
	if first >= 0 && first+g.side <= size {
		return 1<<uint(width*g.side) - 1
	}
	below := func(limit int) uint64 { return 1<<uint(width*min(max(limit-first, 0), g.side)) - 1 }
	return below(size) &^ below(0)
}
