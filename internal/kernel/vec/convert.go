package vec

import "github.com/pipe/pipe/internal/tensor"

// Widen fills dst from the start of src, whose elements have the given type, as tensor.Convert does.
func (k *Kernels) Widen(dst []float32, src []byte, dtype tensor.DType) {
	floats, data := convertGroups(k.widen[dtype], dst, src, dtype)
	tensor.Convert(floats, data)
}

// Narrow stores src at the start of dst, as elements of the given type, as tensor.Convert does.
func (k *Kernels) Narrow(dst []byte, src []float32, dtype tensor.DType) {
	floats, data := convertGroups(k.narrow[dtype], src, dst, dtype)
	tensor.Convert(data, floats)
}

// convertGroups converts the whole groups, if there is a routine for it, and returns what is left.
func convertGroups(convert func([]float32, []byte), floats []float32, data []byte, dtype tensor.DType) (_, _ tensor.Tensor) {
	data = first(data, len(floats)*dtype.Size())
	if whole := len(floats) - len(floats)%group; convert != nil && whole > 0 {
		convert(floats[:whole], data)
		floats, data = floats[whole:], data[whole*dtype.Size():]
	}
	return tensor.Of(floats), tensor.Tensor{Type: tensor.Type{DType: dtype}, Data: data}
}
