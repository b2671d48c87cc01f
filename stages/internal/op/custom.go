package op

import (
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Custom is an op that a Go program defines. It works on a whole field at once.
type Custom interface {
	Output(in tensor.Type) (tensor.Type, error)
	Apply(dst, src tensor.Tensor) error
}

// NewCustom makes an op whose options are those of T, and field.
func NewCustom[T Custom]() Op { return new(customOp[T]) }

type customOp[T Custom] struct {
	Own T `spec:",inline"`
	Target
}

func (c *customOp[T]) output(in sample.Field) (tensor.Type, error) { return c.Own.Output(in.Type) }
func (c *customOp[T]) newNode(sample.Field) node                   { return &customNode{op: c.Own} }

// customNode computes its result as soon as it is bound, because bind can return an error and read cannot.
type customNode struct {
	op     Custom
	memory sample.Scratch
	result tensor.Tensor
}

func (e *customNode) bind(b binding) error {
	e.result = tensor.Tensor{Type: b.out.Type, Data: e.memory.Bytes(b.out.Bytes())}
	return e.op.Apply(e.result, b.in.materialize())
}

func (e *customNode) read(dst []byte, from int) []byte {
	return e.result.Data[from*e.result.DType.Size():][:len(dst)]
}
