package program

import (
	"fmt"

	"github.com/pipe/pipe/internal/tensor"
)

// Epilogue is a formula that finishes a product before it is stored. Its input 0 is the product, and the others are the
// instruction's inputs after the two factors, which broadcast to the result. An empty one does nothing.
type Epilogue Formula

// Steps describes the epilogues that tuned product kernels have built in. The steps apply in this order, and the
// operands that they need follow the factors in the same order.
type Steps struct {
	Bias     bool // adds a vector along the last axis
	ReLU     bool // zeroes negative values, and keeps NaN
	ReLUGrad bool // zeroes the result wherever a tensor of its shape is not above 0
}

// Epilogue is the formula of the steps.
func (s Steps) Epilogue() Epilogue {
	if s == (Steps{}) {
		return nil
	}
	e, inputs := Epilogue(Identity()), 1
	withOperand := func(code Opcode) {
		e = append(e, Term{Code: Load, Args: [3]int{inputs}}, Term{Code: code, Args: [3]int{len(e) - 1, len(e)}})
		inputs++
	}
	if s.Bias {
		withOperand(Add)
	}
	if s.ReLU {
		e = append(e, Term{Code: ReLU, Args: [3]int{len(e) - 1}})
	}
	if s.ReLUGrad {
		withOperand(ReLUGrad)
	}
	return e
}

// Steps undoes Steps.Epilogue. It looks at the formula alone; Instr.SimpleEpilogue also checks the operands.
func (e Epilogue) Steps() (s Steps, ok bool) {
	for _, term := range e {
		s.Bias, s.ReLU, s.ReLUGrad = s.Bias || term.Code == Add, s.ReLU || term.Code == ReLU, s.ReLUGrad || term.Code == ReLUGrad
	}
	return s, Formula(e).Equal(Formula(s.Epilogue()))
}

// EpilogueOf gives an op's epilogue, and whether it is an op that can have one.
func EpilogueOf(op Op) (Epilogue, bool) {
	if op, ok := op.(finisher); ok {
		return op.epilogue(), true
	}
	return nil, false
}

// WithEpilogue gives op with another epilogue. An op that cannot have one stays as it is.
func WithEpilogue(op Op, e Epilogue) Op {
	if op, ok := op.(finisher); ok {
		return op.withEpilogue(e)
	}
	return op
}

// finisher is a product that can have an epilogue.
type finisher interface {
	epilogue() Epilogue
	withEpilogue(Epilogue) Op
}

// SimpleEpilogue gives the instruction's epilogue as Steps, if it can be written so. Having none counts as no steps.
func (in *Instr) SimpleEpilogue() (Steps, bool) {
	e, _ := EpilogueOf(in.Op)
	s, ok := e.Steps()
	if !ok {
		return s, false
	}
	result := in.Out[0].Shape
	return s, (!s.Bias || in.In[2].Shape.Equal(result[len(result)-1:])) && (!s.ReLUGrad || in.In[len(in.In)-1].Shape.Equal(result))
}

// suffix follows the product's name in listings.
func (e Epilogue) suffix() (text string) {
	s, ok := e.Steps()
	if !ok {
		return fmt.Sprintf("+{%v}", Formula(e))
	}
	if s.Bias {
		text += "+bias"
	}
	if s.ReLU {
		text += "+relu"
	}
	if s.ReLUGrad {
		text += "+relu_grad"
	}
	return text
}

// results gives the result of a product of the given shape, once it has checked the inputs after the two factors.
func (e Epilogue) results(in []tensor.Type, shape tensor.Shape) ([]tensor.Type, error) {
	result := floats(shape)
	if len(e) == 0 {
		return result, expect(in, tensor.Float32, tensor.Float32)
	}
	for i, t := range in {
		if t.DType != tensor.Float32 {
			return nil, fmt.Errorf("input %d is %v, and must be %v", i, t.DType, tensor.Float32)
		}
	}
	return result, Formula(e).check(append(floats(shape), in[2:]...), shape)
}
