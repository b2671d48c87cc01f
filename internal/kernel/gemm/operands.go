package gemm

import "github.com/pipe/pipe/internal/program"

// Operands are the arguments of a plan's Run, which it keeps where its chunks find them.
type Operands struct {
	Out, A, B, Scratch []float32
	Finish
}

// Finish is a program.Steps with its operands. A nil slice leaves out its step.
type Finish struct {
	Bias []float32 // one for each column
	ReLU bool
	Gate []float32 // laid out as C is
}

// NewFinish keeps the operands that e uses.
func NewFinish(e program.Steps, bias, gate []float32) Finish {
	f := Finish{ReLU: e.ReLU}
	if e.Bias {
		f.Bias = bias
	}
	if e.ReLUGrad {
		f.Gate = gate
	}
	return f
}

// At is the Finish of the part of the output that starts at an offset, which is in column col.
func (f Finish) At(offset, col int) Finish {
	if f.Bias != nil {
		f.Bias = f.Bias[col:]
	}
	if f.Gate != nil {
		f.Gate = f.Gate[offset:]
	}
	return f
}
