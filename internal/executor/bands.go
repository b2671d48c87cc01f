package executor

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// bander gives the op that makes one band of an image, and the rows that it takes of each operand.
type bander func(band span) (op program.Op, rows func(operand int) span)

// bands says how one sample is cut along its first axis, which counts as its rows,
// and how many rows there are to cut between. They are 0 if it cannot be.
func (c *cutter) bands() (rows int, band bander) {
	last := len(c.shapes) - 1
	height := func(operand int) int { return c.shapes[operand][1] }
	switch op := c.op.(type) {
	case program.Conv:
		return height(last), func(y span) (program.Op, func(int) span) {
			op, x := op, c.sliding(op.Window).read(y).within(height(0))
			op.Window = c.sliding(op.Window).shifted(x, y)
			return op, except(0, x, y)
		}
	case program.Pool:
		return height(last), func(y span) (program.Op, func(int) span) {
			x := c.sliding(op.Window).read(y).within(height(0))
			return program.Pool{Window: c.sliding(op.Window).shifted(x, y), Average: op.Average}, except(0, x, y)
		}
	case program.ConvKernelGrad:
		return height(1), func(y span) (program.Op, func(int) span) {
			op, x := op, c.sliding(op.Window).read(y).within(height(0))
			op.Window = c.sliding(op.Window).shifted(x, y)
			return op, except(0, x, y)
		}
	case program.ConvInputGrad:
		return height(last), func(x span) (program.Op, func(int) span) {
			op, y := op, c.sliding(op.Window).reading(x).within(height(0))
			op.Window = c.sliding(op.Window).shifted(x, y)
			return op, except(0, y, x)
		}
	case program.MaxPoolGrad:
		return c.poolGradBands(op.Window, 1, func(w program.Window) program.Op { return program.MaxPoolGrad{Window: w, ReLUGrad: op.ReLUGrad} })
	case program.AvgPoolGrad:
		return c.poolGradBands(op.Window, 0, func(w program.Window) program.Op { return program.AvgPoolGrad{Window: w} })
	case program.Slice:
		if len(op.Start) > 1 {
			return height(last), func(out span) (program.Op, func(int) span) {
				start := slices.Clone(op.Start)
				in := span{out.from + start[1], out.to + start[1]}.within(height(0))
				start[1] += out.from - in.from
				return program.Slice{Start: start}, except(0, in, out)
			}
		}
	}
	return 0, nil
}

// poolGradBands cuts between windows, unless they overlap. Operand dy is the pooled one.
func (c *cutter) poolGradBands(w program.Window, dy int, with func(program.Window) program.Op) (rows int, band bander) {
	s := c.sliding(w)
	if s.stride < s.extent {
		return 0, nil
	}
	rows, height := c.shapes[dy][1], c.shapes[len(c.shapes)-1][1]
	return rows, func(y span) (program.Op, func(int) span) {
		x := span{y.from*s.stride - s.pad, y.to*s.stride - s.pad}.within(height)
		if y.to == rows {
			x.to = height
		}
		return with(s.shifted(x, y)), except(dy, y, x)
	}
}

// except gives one operand its own rows, and all the others the rest.
func except(one int, own, rest span) func(operand int) span {
	return func(operand int) span {
		if operand == one {
			return own
		}
		return rest
	}
}

// sliding is a window as it moves along the rows.
type sliding struct {
	window            program.Window
	axis, stride, pad int
	extent            int // the rows from its first tap to its last
}

func (c *cutter) sliding(w program.Window) sliding {
	axis := len(w.Size) + 2 - len(c.shapes[0])
	return sliding{w, axis, w.Stride[axis], w.Pad[axis], (w.Size[axis]-1)*w.Dilation[axis] + 1}
}

// read is the rows of x under the windows of some rows of y.
func (s sliding) read(y span) span {
	return span{y.from*s.stride - s.pad, (y.to-1)*s.stride - s.pad + s.extent}
}

// reading includes all the rows of y whose windows meet some rows of x.
func (s sliding) reading(x span) span {
	return span{(x.from + s.pad - s.extent + 1) / s.stride, (x.to-1+s.pad)/s.stride + 1}
}

// shifted is the window between a band of x and a band of y.
func (s sliding) shifted(x, y span) program.Window {
	s.window.Pad[s.axis] += x.from - y.from*s.stride
	return s.window
}
