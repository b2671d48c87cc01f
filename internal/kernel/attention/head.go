package attention

import (
	"iter"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/gemm"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// head is one worker's view of one key head of one sample. It has what both passes need: the moves between tensors and
// scratch, and the scores.
type head struct {
	*problem
	call           *kernel.Call
	sample, number int

	tile   gemm.Span    // the loaded keys, less any at the end that the mask leaves out
	k, v   []float32    // [keys, size]
	kT     gemm.Matrix  // [size, keys], padded with zeros to whole cache lines
	bias   []float32    // for each of those columns: 0, or -Inf to leave it out
	links  [3]gemm.Link // room for an epilogue
	scores []float32    // [rows, width]
	kept   []float32    // like scores: what dropout multiplies each by
}

func (h *head) carve(p *problem, a *arena) {
	width := gemm.WholeLines(p.tiles.Longest())
	h.problem, h.k, h.v, h.kT = p, a.take(width*p.HeadSize), a.take(width*p.HeadSize), p.transposed(a)
	h.bias, h.scores = a.take(width), a.take(p.mostRows(1)*width)
	if p.op.Dropout > 0 {
		h.kept = a.take(p.mostRows(1) * width)
	}
}

// transposed has room for the transpose of a tile.
func (p *problem) transposed(a *arena) gemm.Matrix {
	stride := gemm.OddLines(p.tiles.Longest())
	return gemm.Matrix{Data: a.take(p.HeadSize * stride), Stride: stride}
}

// enter turns to a key head, counted over the whole batch.
func (h *head) enter(c *kernel.Call, keyHead int) {
	h.call, h.sample, h.number = c, keyHead/h.KeyHeads, keyHead%h.KeyHeads
}

// locate finds this head's part of some positions in a tensor [batch, positions, heads, size].
func (h *head) locate(t tensor.Type, positions gemm.Span) (start, width, stride int) {
	stride = t.Shape[2] * h.HeadSize
	width = stride / h.KeyHeads
	return (h.sample*t.Shape[1]+positions.From)*stride + h.number*width, width, stride
}

// load copies some positions of an input to the start of dst, and gives that part.
func (h *head) load(dst []float32, input int, positions gemm.Span) []float32 {
	t := h.in[input]
	start, width, stride := h.locate(t, positions)
	if t.DType == tensor.Float32 {
		return gemm.Matrix{Data: h.call.Input(input)[start:], Rows: positions.Len, Cols: width, Stride: stride}.Pack(h.level, dst, width).Data
	}
	for i := range positions.Len {
		h.kernels.ToFloat32(dst[i*width:][:width], h.call.In[input][(start+i*stride)*t.DType.Size():], t.DType)
	}
	return dst[:positions.Len*width]
}

// store undoes load, into an output.
func (h *head) store(output int, positions gemm.Span, src []float32) {
	t := h.out[output]
	start, width, stride := h.locate(t, positions)
	if t.DType == tensor.Float32 {
		h.kernels.CopyRows(h.call.Output(output)[start:], src, vec.Rows{Count: positions.Len, Width: width, DstStride: stride, SrcStride: width})
		return
	}
	for i := range positions.Len {
		h.kernels.FromFloat32(h.call.Out[output][(start+i*stride)*t.DType.Size():], src[i*width:][:width], t.DType)
	}
}

// loadQueries scales them, which saves scaling the scores.
func (h *head) loadQueries(dst []float32, queries gemm.Span) {
	q := h.load(dst, inQ, queries)
	h.kernels.Binary[program.Mul](q, q, h.scale)
}

// rowsOf yields each row of some queries, with its place in the sample's [heads, queries].
func (h *head) rowsOf(queries gemm.Span) iter.Seq2[int, int] {
	return func(yield func(row, place int) bool) {
		for j := range h.group {
			for i := range queries.Len {
				if !yield(i*h.group+j, (h.number*h.group+j)*h.Queries+queries.From+i) {
					return
				}
			}
		}
	}
}

// ofSample is the sample's part of the statistics.
func (h *head) ofSample(statistics []float32) []float32 {
	return statistics[h.sample*h.Heads*h.Queries:]
}

// loadTile loads keys and values, and reports whether any of the queries sees one of them.
func (h *head) loadTile(keys, queries gemm.Span) bool {
	var mask []float32
	if h.op.Masked {
		mask = h.call.Input(h.mask)[h.sample*h.Keys+keys.From:][:keys.Len]
		for keys.Len > 0 && mask[keys.Len-1] == 0 {
			keys.Len--
		}
	}
	if h.tile = keys; h.seenBy(queries) == 0 {
		return false
	}
	clear(h.bias[:keys.Len])
	h.kernels.Fill(h.bias[keys.Len:], negativeInfinity)
	for j, seen := range mask {
		if seen == 0 {
			h.bias[j] = negativeInfinity
		}
	}
	h.load(h.k, inK, keys)
	h.load(h.v, inV, keys)
	h.transpose(h.kT, h.k)
	return true
}

// transpose pads the tile's keys or values with zeros, and transposes them.
func (h *head) transpose(dst gemm.Matrix, src []float32) {
	width := gemm.WholeLines(h.tile.Len)
	clear(src[h.tile.Len*h.HeadSize : width*h.HeadSize])
	h.kernels.Transpose(dst.Data, src, vec.Rows{Count: width, Width: h.HeadSize, DstStride: dst.Stride, SrcStride: h.HeadSize})
}

// seenBy counts the tile's keys up to the last that any of the queries may see.
func (h *head) seenBy(queries gemm.Span) int {
	if h.op.Causal {
		return max(0, min(h.tile.Len, queries.End()-h.tile.From))
	}
	return h.tile.Len
}

// score multiplies a strip's q by the first keys of the tile. It gives a matrix whose rows are padded to whole cache lines,
// with -Inf there and at each key that the row does not see.
func (h *head) score(q []float32, queries gemm.Span, keys int) gemm.Matrix {
	rows, width := queries.Len*h.group, gemm.WholeLines(keys)
	s := gemm.Matrix{Data: h.scores[:rows*width], Rows: rows, Cols: keys, Stride: width}
	h.links[0] = gemm.Link{Code: program.Add, Operand: h.bias}
	h.dots(s, q, h.kT, h.links[:1])
	if !h.op.Causal {
		return s
	}
	for i := range min(queries.Len, h.tile.From+width-1-queries.From) {
		seen := max(0, queries.From+i+1-h.tile.From)
		hidden := vec.Rows{Count: h.group, Width: width - seen, DstStride: width}
		h.kernels.FillRows(s.Data[i*h.group*width+seen:], leftOut, hidden)
	}
	return s
}

var leftOut = []float32{negativeInfinity}

// dots fills dst, with its padding, with a [rows, size] times a transposed tile, and applies any links.
func (h *head) dots(dst gemm.Matrix, a []float32, b gemm.Matrix, links []gemm.Link) {
	product := gemm.Product{
		A: a, B: b.Data, C: dst.Data, Epilogue: gemm.Epilogue{Links: links},
		Rows: gemm.Axis{Len: dst.Rows, A: h.HeadSize, C: dst.Stride}, Cols: dst.Stride,
		Sum: [3]gemm.Axis{gemm.Once, gemm.Once, {Len: h.HeadSize, A: 1, B: b.Stride}},
	}
	product.Run(h.level)
}

// addProduct adds a times b to dst. The rows of b and dst have the size of a head.
func (h *head) addProduct(dst []float32, a gemm.Matrix, b []float32) {
	perRow, perTerm := a.Steps()
	product := gemm.Product{
		A: a.Data, B: b, C: dst, Accumulate: true,
		Rows: gemm.Axis{Len: a.Rows, A: perRow, C: h.HeadSize}, Cols: h.HeadSize,
		Sum: [3]gemm.Axis{gemm.Once, gemm.Once, {Len: a.Cols, A: perTerm, B: h.HeadSize}},
	}
	product.Run(h.level)
}

// drawDropout gives the factor of each of a strip's scores.
func (h *head) drawDropout(s gemm.Matrix, queries gemm.Span) []float32 {
	scalar := func(fromEnd int) int { return int(tensor.View[int32](h.call.In[len(h.in)-fromEnd])[0]) }
	key, kept := h.op.Key.With(scalar(2)).With(scalar(1)+h.sample), h.kept[:len(s.Data)]
	for row, place := range h.rowsOf(queries) {
		h.kernels.Uniform(kept[row*s.Stride:][:s.Stride], key, place*h.Keys+h.tile.From)
	}
	h.kernels.Binary[program.LessEqual](kept, h.rate, kept)
	h.kernels.Binary[program.Mul](kept, kept, h.boost)
	return kept
}
