package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// decompose replaces each composite op that the target does not take by simpler ones, which may be composite in turn.
func decompose(p *program.Program, o Options) {
	var instrs []program.Instr
	replaced := renaming{}
	var add func(instr program.Instr)
	add = func(instr program.Instr) {
		replaced.apply(instr.In)
		b := program.Builder{Origin: instr.Origin}
		results := decomposition(&b, instr, o)
		if results == nil {
			instrs = append(instrs, instr)
			return
		}
		for _, part := range b.Instrs {
			add(part)
		}
		replaced.apply(results)
		for i, result := range results {
			replaced[instr.Out[i].Buffer] = result.Buffer
		}
	}
	for _, instr := range p.Instrs {
		add(instr)
	}
	replaced.apply(p.Outputs)
	p.Instrs = instrs
	dropDead(p, o)
}

// decomposition adds the ops that replace an instruction to b, and gives their results, or nil if the target takes it as it is.
func decomposition(b *program.Builder, instr program.Instr, o Options) []program.Value {
	switch op := instr.Op.(type) {
	case program.Composite:
		if !o.Target.Takes(inHalf(instr, o.Half)) {
			return op.Decompose(b, instr.In)
		}
	case program.Map: // Nothing is fused yet, so it has one opcode.
		if code := op.Formula[len(op.Formula)-1].Code; code.IsActivation() && !o.Target.Activations {
			return []program.Value{b.Activation(code, instr.In[0])}
		}
	}
	return nil
}

// inHalf gives a product's operands the type that they will have in mixed precision, since a library may take no other.
func inHalf(instr program.Instr, half tensor.DType) *program.Instr {
	if half == tensor.Invalid || precision(instr) != program.Product {
		return &instr
	}
	halve := func(values []program.Value, fixed func(program.Op, int) bool) []program.Value {
		values = slices.Clone(values)
		for i, v := range values {
			if !fixed(instr.Op, i) {
				values[i] = twin(v, half)
			}
		}
		return values
	}
	instr.In, instr.Out = halve(instr.In, program.FixedInput), halve(instr.Out, program.FixedResult)
	return &instr
}
