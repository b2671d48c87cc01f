package vec

import "github.com/pipe/pipe/internal/tensor"

// ToFloat32 fills dst from the start of src, whose elements have the given type, as tensor.Convert does.
func (k *Kernels) ToFloat32(dst []float32, src []byte, dtype tensor.DType) {
	if floats, data := convertGroups(k.toFloat32[dtype], dst, src, dtype); len(floats) > 0 {
		tensor.Convert(tensor.Of(floats), typed(data, dtype))
	}
}

// FromFloat32 stores src at the start of dst, as elements of the given type, as tensor.Convert does.
func (k *Kernels) FromFloat32(dst []byte, src []float32, dtype tensor.DType) {
	if dtype == tensor.Float32 {
		copy(first(tensor.View[float32](dst), len(src)), src)
	} else if floats, data := convertGroups(k.fromFloat32[dtype], src, dst, dtype); len(floats) > 0 {
		tensor.Convert(typed(data, dtype), tensor.Of(floats))
	}
}

// convertGroups converts the whole groups, if there is a routine for it, and returns what is left.
func convertGroups(convert func([]float32, []byte), floats []float32, data []byte, dtype tensor.DType) ([]float32, []byte) {
	data = first(data, len(floats)*dtype.Size())
	whole := len(floats) - len(floats)%group
	if convert == nil || whole == 0 {
		return floats, data
	}
	convert(floats[:whole], data)
	return floats[whole:], data[whole*dtype.Size():]
}

func typed(data []byte, dtype tensor.DType) tensor.Tensor {
	return tensor.Tensor{Type: tensor.Type{DType: dtype}, Data: data}
}
