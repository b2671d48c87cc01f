// Package tensor describes dense, row-major arrays and converts between their element types.
package tensor

import (
	"fmt"
	"unsafe"
)

// Type is all that is known of a tensor before its values are.
type Type struct {
	DType DType
	Shape Shape
}

// Bytes is the size of a tensor of this type. The shape must be Known.
func (t Type) Bytes() int { return t.Shape.Size() * t.DType.Size() }

// Equal reports whether both types have the same elements and shape.
func (t Type) Equal(u Type) bool { return t.DType == u.DType && t.Shape.Equal(u.Shape) }

// Check refuses a type, such as one from a file's header, that has a negative axis or is larger than MaxBytes.
func (t Type) Check() error {
	bytes := t.DType.Size()
	for _, n := range t.Shape {
		if n < 0 {
			return fmt.Errorf("shape %v has an axis without a fixed length", t.Shape)
		}
		if n > 0 && bytes > MaxBytes/n {
			return fmt.Errorf("a tensor of %v is larger than the limit of 1 TiB", t)
		}
		bytes *= max(n, 1)
	}
	return nil
}

func (t Type) String() string { return t.DType.String() + " " + t.Shape.String() }

// Tensor is a typed view of memory, in the machine's byte order (little-endian on every supported one).
type Tensor struct {
	Type
	Data []byte
}

// New allocates a tensor of zeros.
func New(dtype DType, shape ...int) Tensor {
	t := Type{dtype, shape}
	return Tensor{t, Alloc(t.Bytes())}
}

// Element is a Go type that tensors hold. The 16-bit floats are seen as uint16.
type Element interface {
	bool | uint8 | uint16 | uint32 | int8 | int16 | int32 | int64 | float32 | float64
}

// Of wraps values without copying them.
func Of[T Element](values []T, shape ...int) Tensor {
	return Tensor{Type{dtypeOf[T](), shape}, Bytes(values)}
}

// Row is a view of element i of the first axis.
func (t Tensor) Row(i int) Tensor {
	row := Type{t.DType, t.Shape[1:]}
	n := row.Bytes()
	return Tensor{row, t.Data[i*n : (i+1)*n]}
}

// Clone copies t into new memory.
func (t Tensor) Clone() Tensor {
	c := New(t.DType, t.Shape...)
	copy(c.Data, t.Data)
	return c
}

// Float32s is a view of a Float32 tensor's values.
func (t Tensor) Float32s() []float32 { return View[float32](t.Data) }

// View reads data as elements of type T, without copying.
func View[T Element](data []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(element)))
}

// Bytes is the inverse of View.
func Bytes[T Element](values []T) []byte {
	var element T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(element)))
}

// Alignment is the boundary on which tensors start: enough for a cache line and for any vector load of a GPU.
const Alignment = 256

// Align rounds n up to a multiple of Alignment.
func Align(n int) int { return (n + Alignment - 1) &^ (Alignment - 1) }

// Alloc returns n zeroed bytes that start on a cache line.
func Alloc(n int) []byte {
	const line = 64
	data := make([]byte, n+line)
	skip := int(-uintptr(unsafe.Pointer(&data[0])) % line)
	return data[skip : skip+n : skip+n]
}

func dtypeOf[T Element]() DType {
	switch any(*new(T)).(type) {
	case bool:
		return Bool
	case uint8:
		return Uint8
	case uint16:
		return Uint16
	case uint32:
		return Uint32
	case int8:
		return Int8
	case int16:
		return Int16
	case int32:
		return Int32
	case int64:
		return Int64
	case float32:
		return Float32
	default:
		return Float64
	}
}
