package reference

import (
	"math"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// tap is one place of a window that lies inside the image.
type tap struct {
	number int // in the window, in row order
	pixel  int // in the batch of images
}

// eachWindow visits every pixel of y with the taps that it meets in x.
func eachWindow(w program.Window, x, y tensor.Shape, visit func(out int, taps []tap)) {
	x, y = program.Volume(x), program.Volume(y)
	var taps []tap
	for out, at := range indices(y[:4]) {
		taps = taps[:0]
		for number, k := range indices(w.Size[:]) {
			pixel, inside := at[0], true
			for axis, length := range x[1:4] {
				i := at[1+axis]*w.Stride[axis] - w.Pad[axis] + k[axis]*w.Dilation[axis]
				pixel, inside = pixel*length+i, inside && i >= 0 && i < length
			}
			if inside {
				taps = append(taps, tap{number, pixel})
			}
		}
		visit(out, taps)
	}
}

// eachPool visits every element of y with the positions in x that it pools, and their taps.
func eachPool(w program.Window, x, y tensor.Shape, visit func(out int, in []int, taps []tap)) {
	channels := x.Last()
	eachWindow(w, x, y, func(out int, taps []tap) {
		in := make([]int, len(taps))
		for c := range channels {
			for i, tap := range taps {
				in[i] = tap.pixel*channels + c
			}
			visit(out*channels+c, in, taps)
		}
	})
}

func pick(values []float64, positions []int) []float64 {
	picked := make([]float64, len(positions))
	for i, at := range positions {
		picked[i] = values[at]
	}
	return picked
}

func pool(op program.Pool, input tensor.Tensor, shape tensor.Shape) []float64 {
	x, y := load(input), make([]float64, shape.Size())
	eachPool(op.Window, input.Shape, shape, func(out int, in []int, _ []tap) {
		if op.Average {
			y[out] = sum(pick(x, in)) / float64(len(in))
		} else {
			y[out] = slices.Max(pick(x, in))
		}
	})
	return y
}

func maxPoolGrad(op program.MaxPoolGrad, input, grad tensor.Tensor) []float64 {
	x, dx, dy := load(input), make([]float64, input.Shape.Size()), load(grad)
	eachPool(op.Window, input.Shape, grad.Shape, func(out int, in []int, _ []tap) {
		dx[in[argMax(pick(x, in))]] += dy[out]
	})
	for i := range dx {
		dx[i] = keepIf(!op.ReLUGrad || x[i] > 0, dx[i])
	}
	return dx
}

func poolArgmax(op program.MaxPoolArgmax, input tensor.Tensor, shape tensor.Shape) []float64 {
	x, numbers := load(input), make([]float64, shape.Size())
	eachPool(op.Window, input.Shape, shape, func(out int, in []int, taps []tap) {
		numbers[out] = program.NoTap
		if largest := argMax(pick(x, in)); !op.ReLUGrad || x[in[largest]] > 0 {
			numbers[out] = float64(taps[largest].number)
		}
	})
	return numbers
}

func maxUnpool(op program.MaxUnpool, positions, grad tensor.Tensor, shape tensor.Shape) []float64 {
	numbers, dx, dy := load(positions), make([]float64, shape.Size()), load(grad)
	eachPool(op.Window, shape, grad.Shape, func(out int, in []int, taps []tap) {
		for i, tap := range taps {
			dx[in[i]] += keepIf(tap.number == int(numbers[out]), dy[out])
		}
	})
	return dx
}

func avgPoolGrad(op program.AvgPoolGrad, grad tensor.Tensor, shape tensor.Shape) []float64 {
	dx, dy := make([]float64, shape.Size()), load(grad)
	eachPool(op.Window, shape, grad.Shape, func(out int, in []int, _ []tap) {
		for _, at := range in {
			dx[at] += dy[out] / float64(len(in))
		}
	})
	return dx
}

// eachBlend visits the four weighted elements of x that make each element of y in a bilinear resize.
func eachBlend(x, y tensor.Shape, visit func(in, out int, weight float64)) {
	for out, at := range indices(y) {
		rows, rowWeights := neighbours(at[1], x[1], y[1])
		columns, columnWeights := neighbours(at[2], x[2], y[2])
		for i, row := range rows {
			for j, column := range columns {
				visit(((at[0]*x[1]+row)*x[2]+column)*x[3]+at[3], out, rowWeights[i]*columnWeights[j])
			}
		}
	}
}

func neighbours(position, from, to int) (positions [2]int, weights [2]float64) {
	centre := (float64(position)+0.5)*float64(from)/float64(to) - 0.5
	low := math.Floor(centre)
	return [2]int{max(int(low), 0), min(int(low)+1, from-1)}, [2]float64{1 - (centre - low), centre - low}
}

func resize(input tensor.Tensor, shape tensor.Shape) []float64 {
	x, y := load(input), make([]float64, shape.Size())
	eachBlend(input.Shape, shape, func(in, out int, weight float64) { y[out] += weight * x[in] })
	return y
}

func resizeGrad(grad tensor.Tensor, shape tensor.Shape) []float64 {
	dx, dy := make([]float64, shape.Size()), load(grad)
	eachBlend(shape, grad.Shape, func(in, out int, weight float64) { dx[in] += weight * dy[out] })
	return dx
}
