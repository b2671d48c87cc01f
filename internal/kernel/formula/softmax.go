package formula

import (
	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// softmax works on rows of classes. Subtracting a row's largest value first keeps exp from overflowing.
type softmax struct {
	kernels       *vec.Kernels
	rows, classes int
	batch         int // rows that are done together
	scratchLen    int
}

// LogSoftmax plans a program.LogSoftmax.
func LogSoftmax(m kernel.Machine, shape tensor.Shape) kernel.Plan {
	s := &softmax{kernels: m.Kernels, rows: shape.Size() / shape.Last(), classes: shape.Last()}
	s.batch = min(kernel.Chunks(blockLen, s.classes), s.rows)
	name, body := "softmax by rows", s.byRows
	s.scratchLen = kernel.Pad(s.batch) + blockLen
	if s.classes < 2*shortAxis {
		name, body, s.batch = "softmax by columns", s.byColumns, kernel.Pad(s.batch)
		s.scratchLen = (s.classes + 1) * s.batch
	}
	run := kernel.Parallel(kernel.Chunks(s.rows, s.batch), 8*s.batch*s.classes, func(c *kernel.Call, from, to, worker int) {
		for row := from * s.batch; row < min(to*s.batch, s.rows); row += s.batch {
			start, end := row*s.classes, min(row+s.batch, s.rows)*s.classes
			body(c.Output(0)[start:end], c.Input(0)[start:end], c.ScratchOf(worker, s.scratchLen))
		}
	})
	return kernel.Plan{Name: name, ScratchLen: m.Threads * s.scratchLen, Run: run}
}

// byRows runs vectors along the classes.
func (s *softmax) byRows(y, x, scratch []float32) {
	shifts := scratch[:len(x)/s.classes]
	subtract := func(dst, src []float32) {
		for row := range shifts {
			s.kernels.Binary[program.Sub](dst[row*s.classes:][:s.classes], src[row*s.classes:], shifts[row:row+1])
		}
	}
	s.kernels.Fold(program.Largest, shifts, x, s.classes, 1)
	subtract(y, x)
	for row := range shifts {
		shifts[row] = s.sumOfExps(y[row*s.classes:][:s.classes], scratch[kernel.Pad(s.batch):])
	}
	s.kernels.Unary[program.Log](shifts, shifts)
	subtract(y, y)
}

// sumOfExps is Σ exp(x), a block at a time.
func (s *softmax) sumOfExps(x, scratch []float32) float32 {
	var total float64
	for at := 0; at < len(x); at += blockLen {
		exps := scratch[:min(blockLen, len(x)-at)]
		s.kernels.Unary[program.Exp](exps, x[at:])
		s.kernels.Fold(program.Sum, exps[:1], exps, len(exps), 1)
		total += float64(exps[0])
	}
	return float32(total)
}

// byColumns transposes, and runs vectors along the rows.
func (s *softmax) byColumns(y, x, scratch []float32) {
	rows := len(x) / s.classes
	columns, shifts := scratch[:len(x)], scratch[len(x):][:rows]
	subtract := func() {
		for at := 0; at < len(x); at += rows {
			s.kernels.Binary[program.Sub](columns[at:at+rows], columns[at:], shifts)
		}
	}
	s.kernels.Transpose(columns, x, vec.Rows{Count: rows, Width: s.classes, DstStride: rows, SrcStride: s.classes})
	s.kernels.Fold(program.Largest, shifts, columns, s.classes, rows)
	subtract()
	s.kernels.Unary[program.Exp](y, columns)
	s.kernels.Fold(program.Sum, shifts, y, s.classes, rows)
	s.kernels.Unary[program.Log](shifts, shifts)
	subtract()
	s.kernels.Transpose(y, columns, vec.Rows{Count: s.classes, Width: rows, DstStride: s.classes, SrcStride: rows})
}
