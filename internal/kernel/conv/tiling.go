package conv

import "github.com/pipe/pipe/internal/kernel/gemm"

// tiling covers dst with tiles, in blocks: some whole images, or some rows of one, or part of one row.
type tiling struct {
	src, dst           tileGrid   // where the tiles lie in each
	images, rows, cols gemm.Split // counted in tiles
	lists              [][]tile   // for each worker, space for the tiles of a block
}

// tileBlock is a block of tiles.
type tileBlock struct{ images, rows, cols gemm.Span }

func (b tileBlock) len() int { return b.images.Len * b.rows.Len * b.cols.Len }

func (p *problem) tiling() tiling {
	pad := p.window.Pad
	if p.transposed {
		pad = [2]int{kernelSide - 1 - pad[0], kernelSide - 1 - pad[1]}
	}
	return tiling{
		src: tileGrid{p.src, inputSide, pad}, dst: tileGrid{shape: p.dst, side: outputSide},
		images: gemm.Split{Len: p.dst.n},
		rows:   gemm.Split{Len: gemm.CeilDiv(p.rows.Len, outputSide)},
		cols:   gemm.Split{Len: gemm.CeilDiv(p.cols.Len, outputSide)},
	}
}

// cut divides the tiles into blocks of at most the given number.
func (t *tiling) cut(tiles, workers int) {
	t.images = gemm.SplitBy(t.images.Len, tiles/(t.rows.Len*t.cols.Len), 1)
	t.rows = gemm.SplitBy(t.rows.Len, tiles/t.cols.Len, 1)
	t.cols = gemm.SplitBy(t.cols.Len, tiles, 1)
	for range workers {
		t.lists = append(t.lists, make([]tile, t.longest()))
	}
}

func (t *tiling) count() int   { return t.images.Len * t.rows.Len * t.cols.Len }
func (t *tiling) blocks() int  { return t.images.Count * t.rows.Count * t.cols.Count }
func (t *tiling) longest() int { return t.images.Longest() * t.rows.Longest() * t.cols.Longest() }

func (t *tiling) block(i int) tileBlock {
	return tileBlock{t.images.At(i / t.cols.Count / t.rows.Count), t.rows.At(i / t.cols.Count % t.rows.Count), t.cols.At(i % t.cols.Count)}
}

// transform sets up the transform between a block of data, which is laid out as g says, and the rows of a stack.
// It is valid until the worker's next call.
func (t *tiling) transform(g *tileGrid, data []float32, b tileBlock, s matrixStack, worker int) transform {
	return transform{
		grid: data, perRow: g.shape.w * g.shape.c, perCol: g.shape.c, tiles: g.appendTiles(t.lists[worker][:0], b),
		points: s.data, perPoint: s.perPoint, perTile: s.perRow,
	}
}

// tileGrid is a batch of images, seen as tiles that start every outputSide pixels.
type tileGrid struct {
	shape images
	side  int
	pad   [2]int
}

// corner is the first pixel of a tile along one axis.
func (g *tileGrid) corner(axis, tile int) int { return tile*outputSide - g.pad[axis] }

// prefetchChannels is how many channels are transformed, over all tiles, in the time that memory takes to answer.
const prefetchChannels = 64

func (g *tileGrid) appendTiles(list []tile, b tileBlock) []tile {
	const firstColumn = 0x01_01_01_01_01_01
	lead := gemm.CeilDiv(prefetchChannels, g.shape.c) // in tiles
	for n := b.images.From; n < b.images.End(); n++ {
		for row := b.rows.From; row < b.rows.End(); row++ {
			y := g.corner(0, row)
			rows := g.bitsInside(y, g.shape.h, 8) & firstColumn
			for col := b.cols.From; col < b.cols.End(); col++ {
				x := g.corner(1, col)
				list = append(list, tile{g.shape.pixel(n, y, x) * g.shape.c, rows * g.bitsInside(x, g.shape.w, 1), lead * outputSide * g.shape.c})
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
