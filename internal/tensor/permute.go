package tensor

import "slices"

// Permute copies a tensor with its axes in another order: axis i of the result is axis axes[i] of t.
func (t Tensor) Permute(axes ...int) Tensor {
	width := t.DType.Size()
	shape, strides := make(Shape, len(axes)), make([]int, len(axes))
	for i, axis := range axes {
		shape[i], strides[i] = t.Shape[axis], t.Shape[axis+1:].Size()*width
	}
	result := New(t.DType, shape...)
	index, from := make([]int, len(axes)), 0
	for to := 0; to < len(result.Data); to += width {
		copy(result.Data[to:to+width], t.Data[from:])
		for i := range slices.Backward(axes) {
			if index[i], from = index[i]+1, from+strides[i]; index[i] < shape[i] {
				break
			}
			index[i], from = 0, from-shape[i]*strides[i]
		}
	}
	return result
}
