package passes

import (
	"github.com/pipe/pipe/internal/program"
)

// decompose replaces each composite op that the target does not take by simpler ones, which may be composite in turn.
func decompose(p *program.Program, o Options) {
	var instrs []program.Instr
	replaced := renaming{}
	var add func(instr program.Instr)
	add = func(instr program.Instr) {
		replaced.apply(instr.In)
		composite, ok := instr.Op.(program.Composite)
		if !ok || o.Target.Takes(&instr) {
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
