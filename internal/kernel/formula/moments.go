package formula

import (
	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// momentsBlocks is the number of blocks in a piece.
const momentsBlocks = 32

// moments finds the mean and the variance of each channel of x [outer, rows, channels], and reads x once. It cuts the rows into
// pieces, and sums each one's deviations, and their squares, from the mean of its first rows. That is near enough to the piece's
// own mean for the squares to keep their digits. It joins the pieces by the law of total variance.
type moments struct {
	kernels               *vec.Kernels
	dtype                 tensor.DType
	outer, rows, channels int
	blockRows, pieces     int
	partialsLen           int // at the start of the scratch: [outer, pieces, 2, channels]
}

// MomentsPay reports whether Moments takes the op on x, and is faster than reading x twice.
func MomentsPay(op program.Moments, x tensor.Shape) bool {
	return x[op.To:].Size() <= blockLen && x[op.From:].Size() >= 4*momentsBlocks*blockLen
}

// Moments plans a program.Moments whose results are Float32, for which MomentsPay.
func Moments(m kernel.Machine, op program.Moments, x tensor.Type) kernel.Plan {
	s := &moments{
		kernels: m.Kernels, dtype: x.DType,
		outer: x.Shape[:op.From].Size(), rows: x.Shape[op.From:op.To].Size(), channels: x.Shape[op.To:].Size(),
	}
	s.blockRows = blockLen / s.channels
	s.pieces = kernel.Chunks(s.rows, momentsBlocks*s.blockRows)
	s.partialsLen = kernel.Pad(s.outer * s.pieces * 2 * s.channels)
	measure := kernel.Parallel(s.outer*s.pieces, momentsBlocks*blockLen, s.measure)
	join := kernel.Parallel(s.outer*s.channels, 8*s.pieces, s.join)
	return kernel.Plan{Name: "moments of pieces", ScratchLen: s.partialsLen + m.Threads*4*blockLen, Run: func(c *kernel.Call) {
		measure(c)
		join(c)
	}}
}

// span gives the first row of a piece, counted within its slice of outer, and the number of its rows.
func (s *moments) span(piece int) (first, rows int) {
	first = piece % s.pieces * momentsBlocks * s.blockRows
	return first, min(momentsBlocks*s.blockRows, s.rows-first)
}

// originRows is the fewest rows whose mean a piece measures from.
const originRows = 4

func (s *moments) measure(c *kernel.Call, from, to, worker int) {
	k, width := s.kernels, s.blockRows*s.channels
	registers := c.Scratch[s.partialsLen+worker*4*blockLen:]
	sums, squares, origins, work := registers[:width], registers[blockLen:][:width], registers[2*blockLen:][:width], registers[3*blockLen:][:width]
	for piece := from; piece < to; piece++ {
		first, rows := s.span(piece)
		mean, spread := c.Scratch[2*piece*s.channels:][:s.channels], c.Scratch[(2*piece+1)*s.channels:][:s.channels]
		// sweep leaves the mean deviation of the piece's first rows in dst.
		sweep := func(dst []float32, rows int) {
			clear(sums)
			clear(squares)
			start := (piece/s.pieces*s.rows + first) * s.channels
			for at, end := start, start+rows*s.channels; at < end; at += width {
				k.AddDeviations(sums, squares, s.load(work[:min(width, end-at)], c.In[0], at), origins)
			}
			k.Fold(program.Sum, dst, sums, s.blockRows, s.channels)
			work[0] = float32(rows)
			k.Binary[program.Div](dst, dst, work[:1])
		}
		clear(origins)
		sweep(mean, min(max(s.blockRows, originRows), rows))
		k.CopyRows(origins, mean, vec.Rows{Count: s.blockRows, Width: s.channels, DstStride: s.channels})
		sweep(mean, rows)
		k.Fold(program.Sum, spread, squares, s.blockRows, s.channels)
		for i, offset := range mean {
			mean[i], spread[i] = origins[i]+offset, max(spread[i]-float32(rows)*offset*offset, 0)
		}
	}
}

// load gives as many elements of x as staging has, from at on. It uses staging only if they must be converted.
func (s *moments) load(staging []float32, x []byte, at int) []float32 {
	if s.dtype == tensor.Float32 {
		return tensor.View[float32](x)[at:][:len(staging)]
	}
	s.kernels.ToFloat32(staging, x[at*s.dtype.Size():], s.dtype)
	return staging
}

func (s *moments) join(c *kernel.Call, from, to, _ int) {
	for i := from; i < to; i++ {
		partials := c.Scratch[i/s.channels*s.pieces*2*s.channels+i%s.channels:]
		// Sums of the pieces' distances from the first one keep their digits, even if the mean is large.
		origin, sum, squares := float64(partials[0]), 0.0, 0.0
		full, left := float64(momentsBlocks*s.blockRows), float64(s.rows)
		for piece := range s.pieces {
			rows, distance := min(full, left), float64(partials[2*piece*s.channels])-origin
			sum, squares, left = sum+rows*distance, squares+float64(partials[(2*piece+1)*s.channels])+rows*distance*distance, left-full
		}
		offset := sum / float64(s.rows)
		c.Output(0)[i], c.Output(1)[i] = float32(origin+offset), float32(squares/float64(s.rows)-offset*offset)
	}
}
