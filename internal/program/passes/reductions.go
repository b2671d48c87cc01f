package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// mergeReductions makes one pass of the Reduces that fold the same axes of the same tensor, as the two sums in the
// gradient of a normalisation do.
func mergeReductions(p *program.Program, o Options) {
	d := newDataflow(p)
	for j := range p.Instrs {
		if _, ok := p.Instrs[j].Op.(program.Reduce); ok {
			d.joinEarlierReduction(j, o.Target)
		}
	}
	dropDead(p, o)
}

func (d *dataflow) joinEarlierReduction(j int, target program.Target) {
	later := d.program.Instrs[j]
	for _, shared := range largeInputs(later) {
		for _, i := range d.readersOf(shared) {
			if i >= j || !foldAlike(d.program.Instrs[i], later) || !d.canJoin(later, i) {
				continue
			}
			if joined := joinReductions(d.program.Instrs[i], later); target.Takes(&joined) {
				d.remove(j)
				d.replace(i, joined)
				return
			}
		}
	}
}

// foldAlike reports whether a is a Reduce over the same axes as the Reduce b, and in the same precision.
func foldAlike(a, b program.Instr) bool {
	r, ok := a.Op.(program.Reduce)
	s := b.Op.(program.Reduce)
	return ok && r.Shape.Equal(s.Shape) && r.From == s.From && r.To == s.To && a.Model == b.Model
}

// joinReductions gives the Reduce that has the parts of a and then those of b.
func joinReductions(a, b program.Instr) program.Instr {
	op := a.Op.(program.Reduce)
	op.Parts = nil
	var m merger
	for _, instr := range []program.Instr{a, b} {
		for _, part := range instr.Op.(program.Reduce).Parts {
			part.Formula = m.rewrite(part.Formula, func(input int) int { return m.load(instr.In[input]) })
			op.Parts = append(op.Parts, part)
		}
	}
	return program.Instr{Op: op, In: m.inputs, Out: slices.Concat(a.Out, b.Out), Origin: a.Origin}
}
