package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// StochasticRounding holds what the draws of a program.Round depend on.
type StochasticRounding struct {
	Key         random.Key
	Step, Place program.Value
}

// storeInHalf is mixed precision. It stores the model's activations and their gradients in 16 bits, and has its products
// take them so. Weights, their gradients, statistics and the loss stay float32.
func storeInHalf(p *program.Program, o Options) {
	if o.Half == tensor.Invalid {
		return
	}
	d, data := newDataflow(p), dataValues(p)
	for _, instr := range p.Instrs {
		for i, out := range instr.Out {
			if d.isActivation(instr, i, o.Half) && (!data[out.Buffer] || d.feedsHalfKernel(out)) {
				out.DType = o.Half
			}
		}
	}
	var instrs []program.Instr
	rounded := 0
	for _, instr := range p.Instrs {
		for i, v := range instr.In {
			if want := inputType(instr, i, o.Half); v.DType != want {
				instr.In[i] = twin(v, want)
				instrs = append(instrs, convert(instr.In[i], v, instr.Origin))
			}
		}
		instrs = append(instrs, instr)
		for i, out := range instr.Out {
			if r := o.StochasticRounding; r != nil && out.DType == o.Half && precision(instr) != program.Move {
				instr.Out[i] = twin(out, tensor.Float32)
				in := []program.Value{instr.Out[i], r.Step, r.Place}
				instrs = append(instrs, program.Instr{Op: program.Round{Key: r.Key.With(rounded)}, In: in, Out: []program.Value{out}, Origin: instr.Origin})
				rounded++
			}
		}
	}
	p.Instrs = instrs
}

// precision is that of the instruction's op, except that a product outside the model, such as a loss's, stays float32.
func precision(instr program.Instr) program.Precision {
	if p := instr.Op.Precision(); p != program.Product || instr.Model {
		return p
	}
	return program.Fixed
}

// isActivation reports whether result i of an instruction is an activation, or the gradient of one.
func (d *dataflow) isActivation(instr program.Instr, i int, half tensor.DType) bool {
	out, class := instr.Out[i], precision(instr)
	fixed := class == program.Fixed || program.FixedResult(instr.Op, i)
	if !instr.Model && !instr.Backward || !d.private(out) || out.DType != tensor.Float32 || fixed || isStatistic(instr, i) {
		return false
	}
	wanted := class == program.Product || instr.Model && slices.ContainsFunc(instr.In, func(v program.Value) bool {
		return v.DType == half && (v.Len == out.Len || class == program.Move)
	})
	for _, j := range d.readersOf(out) {
		reader := d.program.Instrs[j]
		if weightGradient := instr.Backward && !reader.Model; weightGradient || precision(reader) == program.Fixed {
			return false
		}
		for at, v := range reader.In {
			if v.Buffer == out.Buffer && (isBias(reader, at) || program.FixedInput(reader.Op, at)) {
				return false
			}
		}
		wanted = wanted || reader.Model && precision(reader) != program.AnyType
	}
	return wanted
}

// dataValues finds the values that come from the batch's fields alone, by elementwise ops and moves. They may be tokens
// or class numbers, which 16 bits would turn into others.
func dataValues(p *program.Program) map[*program.Buffer]bool {
	data := map[*program.Buffer]bool{}
	other := func(v program.Value) bool { return v.Region != program.Input && !data[v.Buffer] }
	for _, instr := range p.Instrs {
		if _, isMap := instr.Op.(program.Map); isMap || precision(instr) == program.Move {
			data[instr.Out[0].Buffer] = !slices.ContainsFunc(instr.In, other)
		}
	}
	return data
}

// feedsHalfKernel reports whether an op that computes in 16 bits reads v.
func (d *dataflow) feedsHalfKernel(v program.Value) bool {
	return slices.ContainsFunc(d.readersOf(v), func(j int) bool {
		class := precision(d.program.Instrs[j])
		return class != program.AnyType && class != program.Move
	})
}

// isStatistic reports whether result i of an instruction sums up many elements.
func isStatistic(instr program.Instr, i int) bool {
	switch op := instr.Op.(type) {
	case program.Map:
		return false
	case program.Reduce:
		return op.Parts[i].Fold != program.Keep
	}
	return instr.Op.Precision() == program.AnyType
}

// isBias reports whether input i is a vector or a scalar in a product's epilogue.
func isBias(instr program.Instr, i int) bool {
	return instr.Op.Precision() == program.Product && i >= 2 && len(instr.In[i].Shape) <= 1
}

// inputType is the type in which an instruction must get its input i.
func inputType(instr program.Instr, i int, half tensor.DType) tensor.DType {
	switch dtype := instr.In[i].DType; {
	case program.FixedInput(instr.Op, i):
		return dtype
	case precision(instr) == program.Move && dtype.IsFloat():
		return instr.Out[0].DType
	case precision(instr) == program.Product && !isBias(instr, i):
		return half
	default:
		return dtype
	}
}
