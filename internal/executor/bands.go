package executor

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// bander gives the op that makes one band of an image, and the rows that it takes of each operand.
type bander func(band span) (op program.Op, rows func(operand int) span)

// bands says how one image is cut, and how many rows there are to cut between. They are 0 if it cannot be.
func (c *cutter) bands() (rows int, band bander) {
	last := len(c.shapes) - 1
	height := func(operand int) int { return c.shapes[operand][1] }
	switch op := c.op.(type) {
	case program.Conv:
		return height(last), func(y span) (program.Op, func(int) span) {
			op, x := op, read(op.Window, y).within(height(0))
			op.Window = shifted(op.Window, x, y)
			return op, except(0, x, y)
		}
	case program.Pool:
		return height(last), func(y span) (program.Op, func(int) span) {
			x := read(op.Window, y).within(height(0))
			return program.Pool{Window: shifted(op.Window, x, y), Average: op.Average}, except(0, x, y)
		}
	case program.ConvKernelGrad:
		return height(1), func(y span) (program.Op, func(int) span) {
			op, x := op, read(op.Window, y).within(height(0))
			op.Window = shifted(op.Window, x, y)
			return op, except(0, x, y)
		}
	case program.ConvInputGrad:
		return height(last), func(x span) (program.Op, func(int) span) {
			op, y := op, reading(op.Window, x).within(height(0))
			op.Window = shifted(op.Window, x, y)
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
	if w.Stride[program.Height] < w.Size[program.Height] {
		return 0, nil
	}
	rows, height := c.shapes[dy][1], c.shapes[len(c.shapes)-1][1]
	return rows, func(y span) (program.Op, func(int) span) {
		x := span{y.from*w.Stride[program.Height] - w.Pad[program.Height], y.to*w.Stride[program.Height] - w.Pad[program.Height]}.within(height)
		if y.to == rows {
			x.to = height
		}
		return with(shifted(w, x, y)), except(dy, y, x)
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

// extent is the rows from a window's first tap to its last.
func extent(w program.Window) int { return (w.Size[program.Height]-1)*w.Dilation[program.Height] + 1 }

// read is the rows of x under the windows of some rows of y.
func read(w program.Window, y span) span {
	return span{y.from*w.Stride[program.Height] - w.Pad[program.Height], (y.to-1)*w.Stride[program.Height] - w.Pad[program.Height] + extent(w)}
}

// reading includes all the rows of y whose windows meet some rows of x.
func reading(w program.Window, x span) span {
	return span{(x.from + w.Pad[program.Height] - extent(w) + 1) / w.Stride[program.Height], (x.to-1+w.Pad[program.Height])/w.Stride[program.Height] + 1}
}

// shifted is the window between a band of x and a band of y.
func shifted(w program.Window, x, y span) program.Window {
	w.Pad[program.Height] += x.from - y.from*w.Stride[program.Height]
	return w
}
