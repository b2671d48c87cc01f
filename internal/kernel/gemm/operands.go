package gemm

import "github.com/pipe/pipe/internal/program"

// Operands are the arguments of a plan's Run, which it keeps where its chunks find them.
type Operands struct {
	Out, A, B, Scratch []float32
	Epilogue           Epilogue
}

// Epilogue is the steps that are fused onto the end of a product: a program.Steps with its operands.
// A nil slice leaves out its step.
type Epilogue struct {
	Bias       []float32 // one for each column
	ReLU       bool
	ReLUOutput []float32 // for a ReLU's gradient, the result is zeroed where this is not above 0; laid out as C is
}

// NewEpilogue keeps the operands that e uses.
func NewEpilogue(e program.Steps, bias, reluOutput []float32) Epilogue {
	f := Epilogue{ReLU: e.ReLU}
	if e.Bias {
		f.Bias = bias
	}
	if e.ReLUGrad {
		f.ReLUOutput = reluOutput
	}
	return f
}

// At is the Epilogue of the part of the output that starts at an offset, which is in column col.
func (f Epilogue) At(offset, col int) Epilogue {
	if f.Bias != nil {
		f.Bias = f.Bias[col:]
	}
	if f.ReLUOutput != nil {
		f.ReLUOutput = f.ReLUOutput[offset:]
	}
	return f
}
