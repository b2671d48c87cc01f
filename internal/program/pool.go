package program

import (
	"fmt"

	"github.com/pipe/pipe/internal/tensor"
)

// Pool takes the largest value (NaN if there is one), or the mean, of the part of each window that lies inside x.
type Pool struct {
	Window
	Average bool
}

func (p Pool) String() string {
	if p.Average {
		return "avg_pool"
	}
	return "max_pool"
}

func (Pool) Precision() Precision            { return Move }
func (Pool) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (p Pool) Results(in []tensor.Type, y tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32); err != nil {
		return nil, err
	}
	return floats(y.Shape), p.checkPool(in[0].Shape, y.Shape)
}

// checkPool makes sure that the window is not dilated, and that it meets x at each of y's positions.
func (w Window) checkPool(x, y tensor.Shape) error {
	if err := w.check(x, y); err != nil {
		return err
	}
	from, to := Volume(x)[1:], Volume(y)[1:]
	for axis, pad := range w.Pad {
		if w.Dilation[axis] != 1 || pad >= w.Size[axis] || (to[axis]-1)*w.Stride[axis]-pad >= from[axis] || x.Last() != y.Last() {
			return fmt.Errorf("the window %+v cannot pool %v into %v", w, x, y)
		}
	}
	return nil
}

// AvgPoolGrad takes dy of an averaging Pool, and gives dx.
type AvgPoolGrad struct{ Window }

func (AvgPoolGrad) String() string                  { return "avg_pool_grad" }
func (AvgPoolGrad) Precision() Precision            { return Move }
func (AvgPoolGrad) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (p AvgPoolGrad) Results(in []tensor.Type, dx tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32); err != nil {
		return nil, err
	}
	return floats(dx.Shape), p.checkPool(dx.Shape, in[0].Shape)
}

// MaxPoolGrad takes x and dy of a Pool, and gives dx. A window's gradient goes to its first largest value in row
// order, where NaN counts as -Inf. With ReLUGrad, dx is zero wherever x is not above 0.
type MaxPoolGrad struct {
	Window
	ReLUGrad bool
}

func (p MaxPoolGrad) String() string {
	return "max_pool_grad" + Steps{ReLUGrad: p.ReLUGrad}.Epilogue().suffix()
}
func (MaxPoolGrad) Precision() Precision            { return Move }
func (MaxPoolGrad) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (p MaxPoolGrad) Results(in []tensor.Type, _ tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Float32, tensor.Float32); err != nil {
		return nil, err
	}
	return in[:1], p.checkPool(in[0].Shape, in[1].Shape)
}

// MaxPoolArgmax is a Pool of largest values whose second result, a Uint8 tensor, says where MaxPoolGrad would send each
// window's gradient. It holds the tap's number in row order, counting those outside x too. With ReLUGrad it holds NoTap
// for a window whose largest value is not above 0.
type MaxPoolArgmax struct {
	Window
	ReLUGrad bool
}

// NoTap is the position of a window that passes no gradient back. It is also the most taps that such a window may have.
const NoTap = 255

func (p MaxPoolArgmax) String() string {
	return "max_pool_argmax" + Steps{ReLUGrad: p.ReLUGrad}.Epilogue().suffix()
}
func (MaxPoolArgmax) Precision() Precision            { return Move }
func (MaxPoolArgmax) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (p MaxPoolArgmax) Results(in []tensor.Type, y tensor.Type) ([]tensor.Type, error) {
	if p.Taps() > NoTap {
		return nil, fmt.Errorf("a byte cannot number %d taps", p.Taps())
	}
	pooled, err := Pool{Window: p.Window}.Results(in, y)
	return append(pooled, tensor.Type{DType: tensor.Uint8, Shape: y.Shape}), err
}

// MaxUnpool takes the positions from a MaxPoolArgmax and dy, and gives dx.
type MaxUnpool struct{ Window }

func (MaxUnpool) String() string                  { return "max_unpool" }
func (MaxUnpool) Precision() Precision            { return Move }
func (MaxUnpool) FLOPs(in, out []tensor.Type) int { return perElement(in, out) }

func (p MaxUnpool) Results(in []tensor.Type, dx tensor.Type) ([]tensor.Type, error) {
	if err := expect(in, tensor.Uint8, tensor.Float32); err != nil {
		return nil, err
	}
	if !in[0].Shape.Equal(in[1].Shape) {
		return nil, fmt.Errorf("there are positions for %v, and gradients for %v", in[0].Shape, in[1].Shape)
	}
	return floats(dx.Shape), p.checkPool(dx.Shape, in[1].Shape)
}
