package kernels

import (
	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// patches describes what a window meets in x, for each pixel of images of shape y.
func patches(w program.Window2D, groups int, x Operand, y tensor.Shape) params.Patches {
	return params.Patches{
		Data: x.tensor(), From: image(x.Shape), To: image(y.With(3, x.Shape[3]/groups)),
		Rows: axis(w, 0), Columns: axis(w, 1),
	}
}

func (c Call) conv(op program.Conv) Plan {
	x, kernel, y := c.In[0], c.In[1], c.Out[0].Shape
	channels, filters := kernel.Shape[2], y[3]
	p := c.product(op.Groups, y[:3].Size(), filters/op.Groups, kernel.Shape[:3].Size())
	result := c.result(op.Epilogue, p.splits())
	return finished(result, launchProduct("conv", p, result, params.Conv{
		Product: p.params(result),
		Patches: patches(op.In2D(), op.Groups, x, y),
		Filters: params.Filters{
			Data: kernel.tensor(), GroupStride: int32(p.columns), FilterStride: 1, ChannelStride: int32(filters),
			RowStride: int32(op.Size[program.Width] * channels * filters), ColumnStride: int32(channels * filters),
		},
		ImageStride: int32(y[1:].Size()), RowStride: int32(y[2:].Size()), ColumnStride: int32(filters),
	}))
}

func (c Call) convKernelGrad(op program.ConvKernelGrad) Plan {
	x, dy, kernel := c.In[0], c.In[1], c.Out[0].Shape
	p := c.product(op.Groups, kernel[:3].Size(), kernel[3]/op.Groups, dy.Shape[:3].Size())
	result := c.result(nil, p.splits())
	return finished(result, launchProduct("conv_kernel_grad", p, result, params.KernelGrad{
		Product: p.params(result),
		Patches: patches(op.In2D(), op.Groups, x, dy.Shape),
		Grad:    params.Matrix{Data: dy.tensor(), BatchStride: int32(p.columns), LineStride: 1, DepthStride: int32(kernel[3])},
	}))
}

// phase is the positions first, first+stride, … of one axis of dx. The same taps reach all of them, so their
// gradient is a plain convolution of dy that multiplies no zeros, with this padding and (negative) dilation.
type phase struct {
	first, positions        int
	firstTap, tapStep, taps int
	pad, dilation           int
}

func phases(w program.Window2D, axis, length int) []phase {
	stride, dilation := w.Stride[axis], w.Dilation[axis]
	all := make([]phase, min(stride, length))
	for first := range all {
		p := phase{first: first, positions: ceilDiv(length-first, stride)}
		for tap := range w.Size[axis] {
			reach := first + w.Pad[axis] - tap*dilation
			if reach%stride != 0 {
				continue
			}
			switch p.taps++; p.taps {
			case 1:
				p.firstTap, p.pad = tap, -reach/stride
			case 2:
				p.tapStep = tap - p.firstTap
				p.dilation = -p.tapStep * dilation / stride
			}
		}
		all[first] = p
	}
	return all
}

func (c Call) convInputGrad(op program.ConvInputGrad) Plan {
	dx := c.Out[0].Shape
	rows, columns := phases(op.In2D(), 0, dx[1]), phases(op.In2D(), 1, dx[2])
	result := c.result(op.Epilogue, 0)
	if len(rows)*len(columns) == 1 {
		result = c.result(op.Epilogue, c.phaseProduct(op, rows[0], columns[0]).splits())
	}
	var launches []Launch
	for _, row := range rows {
		for _, column := range columns {
			launches = append(launches, c.launchPhase(op, row, column, result))
		}
	}
	return finished(result, launches...)
}

func (c Call) phaseProduct(op program.ConvInputGrad, row, column phase) product {
	dy, dx := c.In[0].Shape, c.Out[0].Shape
	return c.product(op.Groups, dx[0]*row.positions*column.positions, dx[3]/op.Groups, row.taps*column.taps*dy[3]/op.Groups)
}

func (c Call) launchPhase(op program.ConvInputGrad, row, column phase, result params.Result) Launch {
	dy, kernel, dx := c.In[0], c.In[1], c.Out[0].Shape
	p := c.phaseProduct(op, row, column)
	window := program.Window2D{
		Size:     [2]int{max(row.taps, 1), max(column.taps, 1)}, // with no taps the depth is 0, and nothing is read
		Stride:   [2]int{1, 1},
		Dilation: [2]int{row.dilation, column.dilation},
		Pad:      [2]int{row.pad, column.pad},
	}
	filters, tapSize := kernel.Shape[3], kernel.Shape[2:].Size()
	kernel.Address += uintptr((row.firstTap*op.Size[program.Width] + column.firstTap) * tapSize * kernel.DType.Size())
	return launchProduct("conv", p, result, params.Conv{
		Product: p.params(result),
		Patches: patches(window, op.Groups, dy, tensor.Shape{dx[0], row.positions, column.positions, dx[3]}),
		Filters: params.Filters{
			Data:        kernel.tensor(),
			GroupStride: int32(filters / op.Groups), FilterStride: int32(filters), ChannelStride: 1,
			RowStride: int32(row.tapStep * op.Size[program.Width] * tapSize), ColumnStride: int32(column.tapStep * tapSize),
		},
		First:       int32((row.first*dx[2] + column.first) * dx[3]),
		ImageStride: int32(dx[1:].Size()), RowStride: int32(op.Stride[program.Height] * dx[2:].Size()), ColumnStride: int32(op.Stride[program.Width] * dx[3]),
	})
}
