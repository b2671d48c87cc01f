package kernels

import (
	"unsafe"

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

func image(shape tensor.Shape) params.Image {
	return params.Image{Height: params.By(shape[1]), Width: params.By(shape[2]), Channels: params.By(shape[3])}
}

func axis(w program.Window2D, i int) params.Axis {
	return params.Axis{Size: params.By(w.Size[i]), Stride: params.By(w.Stride[i]), Dilation: int32(w.Dilation[i]), Pad: int32(w.Pad[i])}
}

// kernelLayout gives the size of a convolution's kernel, and the distances between neighbours in it.
type kernelLayout struct {
	filters, depth               int // depth is the taps times the channels of a group
	filter, row, column, channel int
}

func layOutKernel(c program.Convolution, kernel tensor.Shape) kernelLayout {
	k := kernelLayout{filters: kernel[3], depth: kernel[:3].Size(), filter: 1, channel: kernel[3]}
	if c.FiltersFirst {
		k = kernelLayout{filters: kernel[0], depth: kernel[1:].Size(), filter: kernel[1:].Size(), channel: 1}
	}
	k.column = k.depth / c.Taps() * k.channel
	k.row = c.Size[program.Width] * k.column
	return k
}

func (c Call) conv(op program.Conv) Plan {
	x, y, k := c.In[0], c.Out[0].Shape, layOutKernel(op.Convolution, c.In[1].Shape)
	p := c.product(op.Groups, y[:3].Size(), k.filters/op.Groups, k.depth)
	to := c.destination(p.splits())
	return c.finished(to, p.task(convModule, "conv", to, unsafe.Pointer(&params.Conv{
		Product: p.params(to),
		Patches: patches(op.In2D(), op.Groups, x, y),
		Filters: params.Filters{
			Data: c.In[1].tensor(), GroupStride: int32(p.columns * k.filter), FilterStride: int32(k.filter),
			RowStride: int32(k.row), ColumnStride: int32(k.column), ChannelStride: int32(k.channel),
		},
		ImageStride: int32(y[1:].Size()), RowStride: int32(y[2:].Size()), ColumnStride: int32(k.filters),
	})))
}

func (c Call) convKernelGrad(op program.ConvKernelGrad) Plan {
	x, dy, k := c.In[0], c.In[1], layOutKernel(op.Convolution, c.Out[0].Shape)
	p := c.product(op.Groups, k.depth, k.filters/op.Groups, dy.Shape[:3].Size())
	to := c.destination(p.splits())
	args := params.KernelGrad{
		Product:   p.params(to),
		Patches:   patches(op.In2D(), op.Groups, x, dy.Shape),
		Grad:      params.Matrix{Data: dy.tensor(), BatchStride: int32(p.columns), LineStride: 1, DepthStride: int32(k.filters)},
		RowStride: int32(k.channel),
	}
	args.Product.ColumnStride = int32(k.filter)
	return c.finished(to, p.task(convModule, "conv_kernel_grad", to, unsafe.Pointer(&args)))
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
	to := c.destination(1)
	if len(rows)*len(columns) == 1 {
		to = c.destination(c.phaseProduct(op, rows[0], columns[0]).splits())
	}
	var tasks []Task
	for _, row := range rows {
		for _, column := range columns {
			tasks = append(tasks, c.phaseTask(op, row, column, to))
		}
	}
	return c.finished(to, tasks...)
}

func (c Call) phaseProduct(op program.ConvInputGrad, row, column phase) product {
	dy, dx := c.In[0].Shape, c.Out[0].Shape
	return c.product(op.Groups, dx[0]*row.positions*column.positions, dx[3]/op.Groups, row.taps*column.taps*dy[3]/op.Groups)
}

func (c Call) phaseTask(op program.ConvInputGrad, row, column phase, to destination) Task {
	dy, kernel, dx := c.In[0], c.In[1], c.Out[0].Shape
	p := c.phaseProduct(op, row, column)
	window := program.Window2D{
		Size:     [2]int{max(row.taps, 1), max(column.taps, 1)}, // with no taps the depth is 0, and nothing is read
		Stride:   [2]int{1, 1},
		Dilation: [2]int{row.dilation, column.dilation},
		Pad:      [2]int{row.pad, column.pad},
	}
	k := layOutKernel(op.Convolution, kernel.Shape)
	kernel.Address += uintptr((row.firstTap*k.row + column.firstTap*k.column) * kernel.DType.Size())
	return p.task(convModule, "conv", to, unsafe.Pointer(&params.Conv{
		Product: p.params(to),
		Patches: patches(window, op.Groups, dy, tensor.Shape{dx[0], row.positions, column.positions, dx[3]}),
		Filters: params.Filters{ // Here the kernel's channels are the filters, and its filters the channels.
			Data:        kernel.tensor(),
			GroupStride: int32(k.filters / op.Groups * k.filter), FilterStride: int32(k.channel), ChannelStride: int32(k.filter),
			RowStride: int32(row.tapStep * k.row), ColumnStride: int32(column.tapStep * k.column),
		},
		First:       int32((row.first*dx[2] + column.first) * dx[3]),
		ImageStride: int32(dx[1:].Size()), RowStride: int32(op.Stride[program.Height] * dx[2:].Size()), ColumnStride: int32(op.Stride[program.Width] * dx[3]),
	}))
}
