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
		composite, ok := instr.Op.(program.Composite)
		if !ok || o.Target.Takes(inHalf(instr, o.Half)) {
			instrs = append(instrs, instr)
			return
		}
		b := program.Builder{Origin: instr.Origin}
		results := composite.Decompose(&b, instr.In)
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
