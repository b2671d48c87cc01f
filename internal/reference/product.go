package reference

import (
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

func matMul(op program.MatMul, left, right tensor.Tensor, shape tensor.Shape) []float64 {
	a, b, depth := load(left), load(right), left.Shape.Last()
	if op.TransposeA {
		a, depth = permute(program.Transpose(len(left.Shape)), left), left.Shape[len(left.Shape)-2]
	}
	if op.TransposeB {
		b = permute(program.Transpose(len(right.Shape)), right)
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

// eachProduct visits the products of a convolution of x into y, as positions in x, in the kernel and in y.
func eachProduct(conv program.Convolution, x, y tensor.Shape, visit func(x, kernel, y int)) {
	width, channels, filters := x.Last(), x.Last()/conv.Groups, y.Last()
	weightStride, filterStride := filters, 1
	if conv.FiltersFirst {
		weightStride, filterStride = 1, conv.Taps()*channels
	}
	eachWindow(conv.Window, x, y, func(out int, taps []tap) {
		for _, tap := range taps {
			for f := range filters {
				first := f / (filters / conv.Groups) * channels
				for c := range channels {
					visit(tap.pixel*width+first+c, (tap.number*channels+c)*weightStride+f*filterStride, out*filters+f)
				}
			}
		}
	})
}

func conv(op program.Conv, input, kernel tensor.Tensor, shape tensor.Shape) []float64 {
	x, k, y := load(input), load(kernel), make([]float64, shape.Size())
	eachProduct(op.Convolution, input.Shape, shape, func(i, j, o int) { y[o] += x[i] * k[j] })
	return y
}

func convInputGrad(op program.ConvInputGrad, grad, kernel tensor.Tensor, shape tensor.Shape) []float64 {
	dx, k, dy := make([]float64, shape.Size()), load(kernel), load(grad)
	eachProduct(op.Convolution, shape, grad.Shape, func(i, j, o int) { dx[i] += dy[o] * k[j] })
	return dx
}

func convKernelGrad(op program.ConvKernelGrad, input, grad tensor.Tensor, shape tensor.Shape) []float64 {
	x, dk, dy := load(input), make([]float64, shape.Size()), load(grad)
	eachProduct(op.Convolution, input.Shape, grad.Shape, func(i, j, o int) { dk[j] += x[i] * dy[o] })
	return dk
}

// finish stores a product, after its epilogue.
func finish(out tensor.Tensor, product []float64, e program.Epilogue, operands []tensor.Tensor) {
	if len(e) == 0 {
		store(out, product)
		return
	}
	in := append([]tensor.Tensor{tensor.Of(product, out.Shape...)}, operands...)
	tensor.Convert(out, tensor.Of(evaluate(program.Formula(e), in, out.Shape)))
}
