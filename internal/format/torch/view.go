package torch

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// view is a tensor as PyTorch keeps it: element [i, j, …] lies at offset + i·strides[0] + j·strides[1] + … of a storage.
type view struct {
	tensor.Type
	storage storage
	offset  int
	strides []int
	span    int // the elements from the first to the last
}

// rebuildTensor takes (storage, offset, shape, strides, requires_grad, hooks), and perhaps flags.
func rebuildTensor(args tuple) (any, error) {
	s, storageErr := argument[storage](args, 0)
	offset, offsetErr := size(args, 1)
	shape, shapeErr := sizes(args, 2)
	strides, stridesErr := sizes(args, 3)
	if err := cmp.Or(storageErr, offsetErr, shapeErr, stridesErr); err != nil || len(shape) != len(strides) {
		return nil, errDamaged
	}
	if flags, _ := argument[*dict](args, 6); flags != nil && len(flags.items) > 0 {
		return nil, errors.New("a tensor is stored with its sign still to be changed; clone() it before saving")
	}
	v := view{Type: tensor.Type{DType: s.dtype, Shape: shape}, storage: s, offset: offset, strides: strides, span: 1}
	if err := v.Check(); err != nil {
		return nil, err
	}
	for axis, n := range shape {
		if n > 1 && strides[axis] > (tensor.MaxBytes-v.span)/(n-1) {
			return nil, errDamaged
		}
		v.span += (n - 1) * strides[axis]
	}
	if v.Shape.Size() == 0 {
		v.offset, v.span = 0, 0
	}
	return v, nil
}

func size(args tuple, i int) (int, error) {
	n, err := argument[int64](args, i)
	if n < 0 || n > tensor.MaxBytes {
		return 0, errDamaged
	}
	return int(n), err
}

func sizes(args tuple, i int) ([]int, error) {
	const mostAxes = 64 // as in PyTorch
	items, err := argument[tuple](args, i)
	if len(items) > mostAxes {
		return nil, errDamaged
	}
	numbers := make([]int, len(items))
	for j := 0; err == nil && j < len(items); j++ {
		numbers[j], err = size(items, j)
	}
	return numbers, err
}

// start and end bound the view's bytes in its storage.
func (v view) start() int64 { return int64(v.offset * v.DType.Size()) }
func (v view) end() int64   { return v.start() + int64(v.span*v.DType.Size()) }

func (v view) contiguous() bool {
	stride := 1
	for axis, length := range slices.Backward(v.Shape) {
		if length > 1 && v.strides[axis] != stride {
			return false
		}
		stride *= length
	}
	return true
}

// gather puts the stored bytes, from start to end, in row-major order.
func (v view) gather(stored []byte) tensor.Tensor {
	if v.contiguous() {
		return tensor.Tensor{Type: v.Type, Data: stored}
	}
	t, width := tensor.New(v.DType, v.Shape...), v.DType.Size()
	for i := range v.Shape.Size() {
		at := 0
		for axis, rest := len(v.Shape)-1, i; axis >= 0; axis-- {
			at, rest = at+rest%v.Shape[axis]*v.strides[axis], rest/v.Shape[axis]
		}
		copy(t.Data[i*width:], stored[at*width:][:width])
	}
	return t
}
