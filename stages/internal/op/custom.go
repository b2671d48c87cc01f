package op

import (
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Whole is an op from outside, which works on all of a field at once.
type Whole interface {
	Output(in tensor.Type) (tensor.Type, error)
	Apply(dst, src tensor.Tensor) error
}

// NewCustom makes an op whose options are those of T, and field.
func NewCustom[T Whole]() Op { return new(custom[T]) }

type custom[T Whole] struct {
	Own T `spec:",inline"`
	Target
}

func (c *custom[T]) output(in sample.Field) (tensor.Type, error) { return c.Own.Output(in.Type) }
func (c *custom[T]) newNode(sample.Field) node                   { return &eager{op: c.Own} }

// eager computes its result as soon as it is bound, since only then can it fail.
type eager struct {
	op     Whole
	memory sample.Scratch
	result tensor.Tensor
}

func (e *eager) bind(b binding) error {
	e.result = tensor.Tensor{Type: b.out.Type, Data: e.memory.Bytes(b.out.Bytes())}
	return e.op.Apply(e.result, b.in.whole())
}

func (e *eager) read(dst []byte, from int) []byte {
	return e.result.Data[from*e.result.DType.Size():][:len(dst)]
}
