package tensor

import (
	"fmt"
	"slices"
	"strings"
)

// DType is the type of a tensor's elements.
type DType uint8

// The element types. BFloat16 is a storage type of models and weight files; specs cannot name it as a data type.
const (
	Invalid DType = iota
	Bool
	Uint8
	Uint16
	Uint32
	Int8
	Int16
	Int32
	Int64
	Float16
	Float32
	Float64
	BFloat16
)

var dtypes = [...]struct {
	name string
	size int
}{
	Invalid: {"invalid", 0},
	Bool:    {"bool", 1},
	Uint8:   {"uint8", 1}, Uint16: {"uint16", 2}, Uint32: {"uint32", 4},
	Int8: {"int8", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Float16: {"float16", 2}, Float32: {"float32", 4}, Float64: {"float64", 8}, BFloat16: {"bfloat16", 2},
}

func (d DType) String() string { return dtypes[d].name }

// Size is the number of bytes in one element.
func (d DType) Size() int { return dtypes[d].size }

// IsFloat reports whether d is a floating-point type.
func (d DType) IsFloat() bool { return d >= Float16 }

// Choices lists the names that a spec may use for a data type.
func (DType) Choices() []string {
	var names []string
	for d := Bool; d <= Float64; d++ {
		names = append(names, d.String())
	}
	return names
}

// UnmarshalText sets d from one of its Choices.
func (d *DType) UnmarshalText(text []byte) error {
	names := d.Choices()
	i := slices.Index(names, string(text))
	if i < 0 {
		return fmt.Errorf("%q is not a data type; use one of %s", text, strings.Join(names, ", "))
	}
	*d = Bool + DType(i)
	return nil
}

// MarshalText gives the type's name.
func (d DType) MarshalText() ([]byte, error) { return []byte(d.String()), nil }
