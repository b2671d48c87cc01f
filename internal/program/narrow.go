package program

import (
	"slices"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// Dice is what stochastic rounding depends on, as Round describes.
type Dice struct {
	Key         random.Key
	Step, Place Value
}

// role is what an op can do with narrow operands.
type role int

const (
	wideOnly role = iota
	anyType       // Map and Reduce
	product
	move // all its operands have one type
)

func (in *Instr) role() role {
	switch in.Op.(type) {
	case Map, Reduce:
		return anyType
	case MatMul, Conv, ConvInputGrad, ConvKernelGrad:
		if in.Model {
			return product
		}
	case Pool, MaxPoolGrad, AvgPoolGrad, Resize, ResizeGrad, Slice, Concat, Transpose:
		return move
	}
	return wideOnly
}

// isBias reports whether input i of a product is its bias.
func (in *Instr) isBias(i int) bool {
	e, ok := in.Op.(interface{ hasBias() bool })
	return ok && i == 2 && e.hasBias()
}

func (e Epilogue) hasBias() bool { return e.Bias }

// narrow stores the model's activations and their gradients in 16 bits, and has its products take them so. Weights,
// their gradients, statistics and the loss stay float32.
func narrow(p *Program, o Options) {
	if o.Narrow == tensor.Invalid {
		return
	}
	for i := range p.Instrs {
		if p.narrows(i, o.Narrow) {
			p.Instrs[i].Out[0].DType = o.Narrow
		}
	}
	var instrs []Instr
	for i, instr := range p.Instrs {
		for j, v := range instr.In {
			if want := instr.operandType(j, o.Narrow); v.DType != want {
				instr.In[j] = v.twin(want)
				instrs = append(instrs, Instr{Map{Identity()}, []Value{v}, []Value{instr.In[j]}, instr.Origin})
			}
		}
		out := instr.Out[0]
		if o.Dice == nil || out.DType != o.Narrow || instr.role() == move {
			instrs = append(instrs, instr)
			continue
		}
		instr.Out = []Value{out.twin(tensor.Float32)}
		round := Instr{Round{o.Dice.Key.With(i)}, []Value{instr.Out[0], o.Dice.Step, o.Dice.Place}, []Value{out}, instr.Origin}
		instrs = append(instrs, instr, round)
	}
	p.Instrs = instrs
}

// twin is a new temporary of v's shape.
func (v Value) twin(dtype tensor.DType) Value {
	return Value{&Buffer{DType: dtype, Len: v.Len}, v.Shape}
}

// narrows reports whether the result of instruction i is an activation, or the gradient of one.
func (p *Program) narrows(i int, to tensor.DType) bool {
	instr := &p.Instrs[i]
	out := instr.Out[0]
	readers, private := p.readers(i)
	if _, reduces := instr.Op.(Reduce); !private || reduces || instr.role() == wideOnly || out.DType != tensor.Float32 {
		return false
	}
	wanted := instr.role() == product || instr.Model && slices.ContainsFunc(instr.In, func(v Value) bool {
		return v.DType == to && (v.Len == out.Len || instr.role() == move)
	})
	for _, j := range readers {
		reader := &p.Instrs[j]
		bias := len(reader.In) > 2 && reader.In[2].Buffer == out.Buffer && reader.isBias(2)
		if weightGradient := instr.Backward && !reader.Model; weightGradient || bias || reader.role() == wideOnly {
			return false
		}
		wanted = wanted || reader.Model && reader.role() != anyType
	}
	return wanted
}

// operandType is the type in which an instruction must get its input i.
func (in *Instr) operandType(i int, narrow tensor.DType) tensor.DType {
	switch {
	case in.role() == move:
		return in.Out[0].DType
	case in.role() == product && !in.isBias(i):
		return narrow
	}
	return in.In[i].DType
}
