package reference

import (
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func matMul(op program.MatMul, left, right tensor.Tensor, shape tensor.Shape) []float64 {
	a, b, depth := load(left), load(right), left.Shape.Last()
	if op.TransposeA {
		a, depth = transpose(left), left.Shape[len(left.Shape)-2]
	}
	if op.TransposeB {
		b = transpose(right)
	}
	rows, columns := shape[len(shape)-2], shape.Last()
	result := make([]float64, shape.Size())
	for batch := range len(result) / (rows * columns) {
		a, b := a[batch*rows*depth%len(a):], b[batch*depth*columns%len(b):] // a lone matrix serves every batch
		for m := range rows {
			for k := range depth {
				for n := range columns {
					result[(batch*rows+m)*columns+n] += a[m*depth+k] * b[k*columns+n]
				}
			}
		}
	}
	return result
}

// eachProduct visits the products of a convolution of x [N, H, W, C] into y [N, H', W', F], as positions in x, in
// the kernel and in y.
func eachProduct(w program.Window, groups int, x, y tensor.Shape, visit func(x, kernel, y int)) {
	channels, filters := x[3]/groups, y[3]
	eachWindow(w, x, y, func(out int, taps []tap) {
		for _, tap := range taps {
			for f := range filters {
				first := f / (filters / groups) * channels
				for c := range channels {
					visit(tap.pixel*x[3]+first+c, (tap.number*channels+c)*filters+f, out*filters+f)
				}
			}
		}
	})
}

func conv(op program.Conv, input, kernel tensor.Tensor, shape tensor.Shape) []float64 {
	x, k, y := load(input), load(kernel), make([]float64, shape.Size())
	eachProduct(op.Window, op.Groups, input.Shape, shape, func(i, j, o int) { y[o] += x[i] * k[j] })
	return y
}

func convInputGrad(op program.ConvInputGrad, grad, kernel tensor.Tensor, shape tensor.Shape) []float64 {
	dx, k, dy := make([]float64, shape.Size()), load(kernel), load(grad)
	eachProduct(op.Window, op.Groups, shape, grad.Shape, func(i, j, o int) { dx[i] += dy[o] * k[j] })
	return dx
}

func convKernelGrad(op program.ConvKernelGrad, input, grad tensor.Tensor, shape tensor.Shape) []float64 {
	x, dk, dy := load(input), make([]float64, shape.Size()), load(grad)
	eachProduct(op.Window, op.Groups, input.Shape, grad.Shape, func(i, j, o int) { dk[j] += x[i] * dy[o] })
	return dk
}

func finish(e program.Epilogue, values []float64, operands []tensor.Tensor) []float64 {
	if e.Bias {
		bias := load(operands[0])
		for i := range values {
			values[i] += bias[i%len(bias)]
		}
	}
	if e.ReLU {
		for i, v := range values {
			values[i] = max(v, 0)
		}
	}
	if e.Gate {
		for i, gate := range load(operands[len(operands)-1]) {
			values[i] = keepIf(gate > 0, values[i])
		}
	}
	return values
}
