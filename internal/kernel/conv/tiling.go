package conv

import (
	"fmt"

	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/winograd"
	"github.com/pipe/pipe/internal/program"
)

// tiling covers the planes of dst with the tiles of one form, in blocks. The tiles of a block are listed plane by plane.
//
// Along the depth of a volume the convolution is direct. A block reads planeTaps-1 more planes than it writes, so each tap
// along the depth reads the same list from one plane further on, and adds more terms to the same products.
type tiling struct {
	problem            problem
	form               int // in winograd.Forms
	y, x               tileAxis
	planes, rows, cols gemm.Split // counted in tiles
	lists              [][]tile   // for each worker, space for the tiles of a block
}

// tilings covers the problem. That takes several if it is transposed and has a stride.
func (p problem) tilings(form int) (all []tiling) {
	f, phases := winograd.Forms[form], p.phases()
	for row := range min(phases[program.Height], p.rows.Len) {
		for col := range min(phases[program.Width], p.cols.Len) {
			t := tiling{
				problem: p, form: form, planes: gemm.Split{Len: p.dst.d},
				y: p.tileAxis(program.Height, row, p.rows.Len, f.Rows(f.Outputs), f.Rows(f.Taps)),
				x: p.tileAxis(program.Width, col, p.cols.Len, f.Outputs, f.Taps),
			}
			t.rows.Len, t.cols.Len = t.y.tiles(), t.x.tiles()
			all = append(all, t)
		}
	}
	return all
}

func (t *tiling) name() string {
	return fmt.Sprintf("winograd F(%d×%d, %d×%d) %v", t.y.outputs, t.x.outputs, t.y.taps, t.x.taps, t.problem.level)
}

func (t *tiling) points() int { return t.y.side() * t.x.side() }

// parts is the number of short kernels that the window is cut into.
func (t *tiling) parts() int { return len(t.y.parts) * len(t.x.parts) }

// termsAt gives the lengths of two sums at a point. The outer one is over either the taps along the depth or the parts along the
// height, and the inner one over the parts along the width.
func (t *tiling) termsAt(point int) (outer, inner int) {
	return t.problem.planeTaps() * t.y.partsAt(point%t.y.side()), t.x.partsAt(point / t.y.side())
}

// outerStep is the distance in the input's points from one term of the outer sum to the next.
func (t *tiling) outerStep(b tileBlock, input *matrixStack, channels int) int {
	if t.problem.planeTaps() > 1 {
		return b.perPlane() * input.perRow
	}
	return len(t.x.parts) * channels
}

// kernelBlocks is the number of short kernels at all taps along the depth.
func (t *tiling) kernelBlocks() int { return t.problem.planeTaps() * t.parts() }

// slabs gives each product about so many terms, and at most so many filters. Each span of either has two cache lines or more,
// so that even the last fills a vector. Narrow groups go together.
func (t *tiling) slabs(terms, filters int) slabs {
	p, channels := &t.problem, max(gemm.WholeLines(terms/t.kernelBlocks()), 2*gemm.Line)
	return slabs{
		groups:   gemm.SplitBy(p.groups, min(2*gemm.Line/p.channels(), filters/p.filters()), 1),
		channels: gemm.SplitBy(p.channels(), channels, gemm.Line),
		filters:  gemm.SplitBy(p.filters(), filters, gemm.Line),
	}
}

// busyChunks is the fewest that keep the threads busy. Cutting channels or filters for more would repeat transforms for nothing.
func (t *tiling) busyChunks() int {
	return min(gemm.Chunks(t.problem.workers.threads, t.cost()), t.problem.workers.threads)
}

// tileBlock is a block of the tiles of one sample.
type tileBlock struct {
	sample             int
	planes, rows, cols gemm.Span
}

func (b tileBlock) perPlane() int { return b.rows.Len * b.cols.Len }
func (b tileBlock) len() int      { return b.planes.Len * b.perPlane() }

// planesPerExtra is how many planes a block should have for each extra plane that it has to transform.
const planesPerExtra = 8

// cut divides the tiles into blocks of at most the given number. The lists have room for at least listLen.
func (t *tiling) cut(tiles, listLen int) {
	extraPlanes := t.problem.planeTaps() - 1
	t.planes = gemm.SplitBy(t.planes.Len, max(tiles/(t.rows.Len*t.cols.Len), min(planesPerExtra*extraPlanes, tiles)), 1)
	tiles /= t.planes.Longest()
	t.rows = gemm.SplitBy(t.rows.Len, tiles/t.cols.Len, 1)
	t.cols = gemm.SplitBy(t.cols.Len, tiles, 1)
	for range t.problem.workers.threads {
		t.lists = append(t.lists, make([]tile, max(t.longest(extraPlanes), listLen)))
	}
}

func (t *tiling) count() int  { return t.problem.dst.n * t.planes.Len * t.rows.Len * t.cols.Len }
func (t *tiling) blocks() int { return t.problem.dst.n * t.planes.Count * t.rows.Count * t.cols.Count }

// longest is the most tiles that a block has.
func (t *tiling) longest(extraPlanes int) int {
	return (t.planes.Longest() + extraPlanes) * t.rows.Longest() * t.cols.Longest()
}

func (t *tiling) block(i int) tileBlock {
	slab := i / t.cols.Count / t.rows.Count
	return tileBlock{slab / t.planes.Count, t.planes.At(slab % t.planes.Count), t.rows.At(i / t.cols.Count % t.rows.Count), t.cols.At(i % t.cols.Count)}
}

// stacks lays out the points of a slab at a block: those of src as [tiles, parts × groups × channels], those of dst as
// [tiles, groups × filters], and those of the kernel as [taps along the depth × parts × channels, groups × filters].
func (t *tiling) stacks(s slabs) (src, dst, kernel matrixStack) {
	channels, filters := s.groups.Longest()*s.channels.Longest(), s.groups.Longest()*s.filters.Longest()
	return newMatrixStack(t.points(), t.longest(t.problem.planeTaps()-1), (t.parts()-1)*channels+max(channels, gemm.Lanes(t.problem.level))),
		newMatrixStack(t.points(), t.longest(0), filters),
		newMatrixStack(t.points(), t.kernelBlocks()*s.channels.Longest(), filters)
}

// readSrc transforms some channels of what a block reads.
func (t *tiling) readSrc(to matrixStack, src []float32, b tileBlock, channels gemm.Span, worker int) {
	p := &t.problem
	pad := p.window.Pad[program.Depth]
	if p.transposed {
		pad = p.planeTaps() - 1 - pad
	}
	b.planes = gemm.Span{From: b.planes.From - pad, Len: b.planes.Len + p.planeTaps() - 1}
	for part := range t.parts() {
		grid := tileGrid{p.src, t.y.inSrc(part/len(t.x.parts), p.src.h), t.x.inSrc(part%len(t.x.parts), p.src.w)}
		read := grid.transform(src[channels.From:], b, to.from(0, part*channels.Len), t.lists[worker])
		read.run(p.level, t.form, winograd.FromInput, channels.Len)
	}
}

// transformDst reads or writes some filters of a block.
func (t *tiling) transformDst(d winograd.Direction, s matrixStack, dst []float32, e gemm.Epilogue, b tileBlock, filters gemm.Span, worker int) {
	grid := tileGrid{t.problem.dst, t.y.inDst(), t.x.inDst()}
	tiles := grid.transform(dst[filters.From:], b, s, t.lists[worker])
	tiles.epilogue = Epilogue(e.At(filters.From, filters.From))
	tiles.run(t.problem.level, t.form, d, filters.Len)
}

// transformKernel reads or writes a slab of a kernel that is not transposed. Each channel is a tile.
func (t *tiling) transformKernel(d winograd.Direction, s matrixStack, kernel []float32, part slab, worker int) {
	p, channels, filters := &t.problem, part.channels, t.problem.inDst(part)
	tapLen, tiles := p.channels()*p.dst.c, t.lists[worker][:channels.Len]
	for i := range t.kernelBlocks() {
		first, y, x := t.tapsOf(i)
		inside := rectangle(gemm.Span{Len: y.count}, gemm.Span{Len: x.count})
		for j := range tiles {
			tiles[j] = tile{(channels.From + j) * p.dst.c, inside, 2 * p.dst.c}
		}
		taps := transform{
			grid: kernel[first*tapLen+filters.From:], perRow: y.step * tapLen, perCol: x.step * tapLen, tiles: tiles,
			points: s.from(i*channels.Len, 0).data, perPoint: s.perPoint, perTile: s.perRow,
		}
		taps.run(p.level, t.form, d, filters.Len)
	}
}

// tapsOf gives the taps of the i-th block of rows in a kernel's stack: the first, counted over the window, and its neighbours.
func (t *tiling) tapsOf(i int) (first int, y, x progression) {
	size, plane := t.problem.window.Size, i/t.parts()
	y, x = t.y.kernelTaps(i%t.parts()/len(t.x.parts)), t.x.kernelTaps(i%len(t.x.parts))
	y.step *= size[program.Width]
	return (plane*size[program.Height]+y.first)*size[program.Width] + x.first, y, x
}

// tileGrid is a batch of volumes, whose planes are seen as tiles.
type tileGrid struct {
	shape volumes
	y, x  gridAxis
}

// prefetchChannels is how many channels are transformed, over all tiles, in the time that memory takes to answer.
const prefetchChannels = 64

// transform sets up the transform between a block of data and the rows of a stack. It lists the tiles in list.
func (g *tileGrid) transform(data []float32, b tileBlock, s matrixStack, list []tile) transform {
	list = list[:b.len()]
	lead := gemm.CeilDiv(prefetchChannels, max(g.shape.c, gemm.Line)) // in tiles
	firstRow := list[:b.cols.Len]
	for i := range firstRow {
		x, cols := g.x.tile(b.cols.From + i)
		firstRow[i] = tile{x * g.shape.c, rectangle(gemm.Span{Len: g.y.side}, cols), lead * g.x.axis.outputs * g.x.unit * g.shape.c}
	}
	for row := b.planes.Len*b.rows.Len - 1; row >= 0; row-- { // The first row is overwritten last.
		z := b.planes.From + row/b.rows.Len
		y, rows := g.y.tile(b.rows.From + row%b.rows.Len)
		if z < 0 || z >= g.shape.d {
			rows.Len = 0
		}
		offset, inside := g.shape.pixel(b.sample, z, y, 0)*g.shape.c, rectangle(rows, gemm.Span{Len: g.x.side})
		for i, t := range firstRow {
			list[row*b.cols.Len+i] = tile{offset + t.offset, inside & t.inside, t.ahead}
		}
	}
	for i := range len(list) - lead {
		list[i].ahead = list[i+lead].offset - list[i].offset
	}
	return transform{
		grid: data, perRow: g.y.step() * g.shape.w * g.shape.c, perCol: g.x.step() * g.shape.c, tiles: list,
		points: s.data, perPoint: s.perPoint, perTile: s.perRow,
	}
}
