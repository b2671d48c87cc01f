package stages

import (
	"math/rand/v2"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

type (
	// Tensor is a dense, row-major array: its Type, and its bytes in Data.
	Tensor = tensor.Tensor
	// Type is a tensor's DType and Shape. An axis is -1 while its length may differ between samples.
	Type = tensor.Type
	// SampleField names one tensor of a source's samples.
	SampleField = sample.Field
)

// The types of a tensor's elements.
const (
	Bool    = tensor.Bool
	Uint8   = tensor.Uint8
	Uint16  = tensor.Uint16
	Uint32  = tensor.Uint32
	Int8    = tensor.Int8
	Int16   = tensor.Int16
	Int32   = tensor.Int32
	Int64   = tensor.Int64
	Float16 = tensor.Float16
	Float32 = tensor.Float32
	Float64 = tensor.Float64
)

// Elements gives a tensor's memory as a slice. T must be the tensor's own type, or uint16 for Float16.
func Elements[T tensor.Element](t Tensor) []T { return tensor.View[T](t.Data) }

// Source is a custom source: a struct whose tagged fields are its options, as package schema describes.
type Source interface {
	// Describe gives the fields, whose shapes are fixed, and the number of samples. It should be quick.
	Describe() (fields []SampleField, count int, err error)
	// Read fills each field of a sample, with the same values on every call. Many goroutines call it at once.
	Read(index int, fields []Tensor) error
}

// NewSource declares a kind of source. It also gets the option on_error.
func NewSource[T Source](name, doc string) schema.AnyRegistry {
	return schema.Registry[source.Options]{Kinds: []schema.Kind[source.Options]{{Name: name, Doc: doc, New: source.NewCustom[T]}}}
}

// Op is a custom op: a struct whose tagged fields are its options, as package schema describes.
type Op interface {
	// Output gives the type of the result, or says why the op cannot take this input.
	Output(in Type) (Type, error)
	// Apply fills dst from one field of one sample, which it must not change. Many goroutines call it at once.
	Apply(dst, src Tensor) error
}

// NewOp declares a kind of op. It also gets the option field.
func NewOp[T Op](name, doc string) schema.AnyRegistry {
	return schema.Registry[op.Op]{Kinds: []schema.Kind[op.Op]{{Name: name, Doc: doc, New: op.NewCustom[T]}}}
}

// JointOp is a custom op that works on several fields of a sample at once. Its slices have an entry for each name in
// the option field, in that order.
type JointOp interface {
	// Output gives the type of each field's result, or says why the op cannot take these inputs. An axis whose length
	// differs between samples is -1 when the spec is checked, and Output is asked again with each sample's lengths.
	Output(in []SampleField) ([]Type, error)
	// Apply fills dst, which starts as zeros, from src, which it must not change. Many goroutines call it at once.
	Apply(dst, src []Tensor) error
}

// NewJointOp declares a kind of op. It also gets the option field.
func NewJointOp[T JointOp](name, doc string) schema.AnyRegistry {
	return schema.Registry[op.Op]{Kinds: []schema.Kind[op.Op]{{Name: name, Doc: doc, New: op.NewJoint[T]}}}
}

// RandomOp is a [JointOp] that augments: it draws random numbers, and is taken to keep its fields' scale.
type RandomOp interface {
	Output(in []SampleField) ([]Type, error)
	// Apply must draw only from random, which is seeded by the spec's seed, the dataset, the pass, the sample and the op.
	// Its results are then the same on any number of workers, and after a resume.
	Apply(dst, src []Tensor, random *rand.Rand) error
}

// NewRandomOp declares a kind of op. It also gets the option field.
func NewRandomOp[T RandomOp](name, doc string) schema.AnyRegistry {
	return schema.Registry[op.Op]{Kinds: []schema.Kind[op.Op]{{Name: name, Doc: doc, New: op.NewRandom[T]}}}
}
