package kernels

import (
	"slices"
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// patches describes what a window meets in x, for each pixel of a result of shape y.
func patches(w program.Window, groups int, x Operand, y tensor.Shape) params.Patches {
	return params.Patches{
		Data: x.tensor(), From: image(x.Shape), To: image(y.With(-1, x.Shape.Last()/groups)),
		Planes: axis(w, program.Depth), Rows: axis(w, program.Height), Columns: axis(w, program.Width),
	}
}

func image(shape tensor.Shape) params.Image {
	shape = program.Volume(shape)
	return params.Image{Depth: params.By(shape[1]), Height: params.By(shape[2]), Width: params.By(shape[3]), Channels: params.By(shape[4])}
}

func axis(w program.Window, i int) params.Axis {
	return params.Axis{Size: params.By(w.Size[i]), Stride: params.By(w.Stride[i]), Dilation: int32(w.Dilation[i]), Pad: int32(w.Pad[i])}
}

func pixels(shape tensor.Shape) int { return shape.Size() / shape.Last() }

// kernelLayout gives the size of a convolution's kernel, and the distances between neighbours in it.
type kernelLayout struct {
	filters, depth  int // depth is the taps times the channels of a group
	filter, channel int
	tap             [3]int // along each axis of the window
}

func layOutKernel(c program.Convolution, kernel tensor.Shape) kernelLayout {
	k := kernelLayout{filters: kernel.Last(), depth: kernel.Size() / kernel.Last(), filter: 1, channel: kernel.Last()}
	if c.FiltersFirst {
		k = kernelLayout{filters: kernel[0], depth: kernel[1:].Size(), filter: kernel[1:].Size(), channel: 1}
	}
	for axis := range k.tap {
		k.tap[axis] = k.depth / c.Taps() * k.channel * tensor.Shape(c.Size[axis+1:]).Size()
	}
	return k
}

func (c Call) conv(op program.Conv) Plan {
	x, y, k := c.In[0], program.Volume(c.Out[0].Shape), layOutKernel(op.Convolution, c.In[1].Shape)
	p := c.product(op.Groups, pixels(y), k.filters/op.Groups, k.depth)
	to := c.destination(p.splits())
	return c.finished(to, p.task(convModule, "conv", to, unsafe.Pointer(&params.Conv{
		Product: p.params(to),
		Patches: patches(op.Window, op.Groups, x, y),
		Filters: params.Filters{
			Data: c.In[1].tensor(), GroupStride: int32(p.columns * k.filter), FilterStride: int32(k.filter),
			PlaneStride: int32(k.tap[0]), RowStride: int32(k.tap[1]), ColumnStride: int32(k.tap[2]), ChannelStride: int32(k.channel),
		},
		ImageStride: int32(y[1:].Size()), PlaneStride: int32(y[2:].Size()), RowStride: int32(y[3:].Size()), ColumnStride: int32(k.filters),
	})))
}

func (c Call) convKernelGrad(op program.ConvKernelGrad) Plan {
	x, dy, k := c.In[0], c.In[1], layOutKernel(op.Convolution, c.Out[0].Shape)
	p := c.product(op.Groups, k.depth, k.filters/op.Groups, pixels(dy.Shape))
	to := c.destination(p.splits())
	args := params.KernelGrad{
		Product:   p.params(to),
		Patches:   patches(op.Window, op.Groups, x, dy.Shape),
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

func phases(w program.Window, axis, length int) []phase {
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
	dx := program.Volume(c.Out[0].Shape)
	var all [][3]phase
	for _, plane := range phases(op.Window, program.Depth, dx[1]) {
		for _, row := range phases(op.Window, program.Height, dx[2]) {
			for _, column := range phases(op.Window, program.Width, dx[3]) {
				all = append(all, [3]phase{plane, row, column})
			}
		}
	}
	to := c.destination(1)
	if len(all) == 1 {
		to = c.destination(c.phaseProduct(op, all[0]).splits())
	}
	var tasks []Task
	for _, at := range all {
		tasks = append(tasks, c.phaseTask(op, at, to))
	}
	return c.finished(to, tasks...)
}

func (c Call) phaseProduct(op program.ConvInputGrad, at [3]phase) product {
	dy, dx := c.In[0].Shape, c.Out[0].Shape
	positions, taps := at[0].positions*at[1].positions*at[2].positions, at[0].taps*at[1].taps*at[2].taps
	return c.product(op.Groups, dx[0]*positions, dx.Last()/op.Groups, taps*dy.Last()/op.Groups)
}

func (c Call) phaseTask(op program.ConvInputGrad, at [3]phase, to destination) Task {
	dy, kernel, dx := c.In[0], c.In[1], program.Volume(c.Out[0].Shape)
	p, k := c.phaseProduct(op, at), layOutKernel(op.Convolution, kernel.Shape)
	window, positions, first := program.Window{Stride: [3]int{1, 1, 1}}, slices.Clone(dx), 0
	var tapStep, step [3]int32
	for axis, phase := range at {
		window.Size[axis] = max(phase.taps, 1) // with no taps the depth is 0, and nothing is read
		window.Dilation[axis], window.Pad[axis], positions[1+axis] = phase.dilation, phase.pad, phase.positions
		kernel.Address += uintptr(phase.firstTap * k.tap[axis] * kernel.DType.Size())
		first += phase.first * dx[2+axis:].Size()
		tapStep[axis], step[axis] = int32(phase.tapStep*k.tap[axis]), int32(op.Stride[axis]*dx[2+axis:].Size())
	}
	return p.task(convModule, "conv", to, unsafe.Pointer(&params.Conv{
		Product: p.params(to),
		Patches: patches(window, op.Groups, dy, positions),
		Filters: params.Filters{ // Here the kernel's channels are the filters, and its filters the channels.
			Data:        kernel.tensor(),
			GroupStride: int32(k.filters / op.Groups * k.filter), FilterStride: int32(k.channel), ChannelStride: int32(k.filter),
			PlaneStride: tapStep[0], RowStride: tapStep[1], ColumnStride: tapStep[2],
		},
		First: int32(first), ImageStride: int32(dx[1:].Size()), PlaneStride: step[0], RowStride: step[1], ColumnStride: step[2],
	}))
}
