package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// saveTraffic fuses further for a target on which arithmetic is free beside memory traffic. Each step keeps a change
// only if the program then moves fewer bytes.
func saveTraffic(p *program.Program, o Options) {
	if !o.Target.MemoryBound {
		return
	}
	d := newDataflow(p)
	for _, step := range []func(int, program.Target){d.inlineEverywhere, d.reduceOnTheWay, d.recomputeMasks} {
		for i := range slices.Backward(p.Instrs) {
			if d.inlinable(p.Instrs[i]) && len(p.Instrs[i].In) > 0 {
				step(i, o.Target)
			}
		}
	}
	dropDead(p, o)
}

// inlineEverywhere has every reader compute Map i for itself, so that its result is never stored.
func (d *dataflow) inlineEverywhere(i int, target program.Target) {
	producer := d.program.Instrs[i]
	readers := d.readersOf(producer.Out[0])
	fused := d.inlineInto(readers, i, target)
	saved := producer.Bytes()
	for j, instr := range fused {
		saved += d.program.Instrs[j].Bytes() - instr.Bytes()
	}
	if !fast(producer) || len(fused) < len(readers) || saved <= 0 {
		return
	}
	for j, instr := range fused {
		d.replace(j, instr)
	}
	d.remove(i)
}

// reduceOnTheWay has a Reduce of Map i's result compute and store that result itself. The gradient of a ReLU and that of
// the bias before it then take one pass.
//
// Only sums may do so. They see the result before it is rounded to 16 bits, and a maximum's gradient would look for that
// very number among the stored ones.
func (d *dataflow) reduceOnTheWay(i int, target program.Target) {
	producer := d.program.Instrs[i]
	result := producer.Out[0]
	for _, j := range d.readersOf(result) {
		reader := d.program.Instrs[j]
		op, ok := reader.Op.(program.Reduce)
		selects := slices.ContainsFunc(op.Parts, func(part program.Part) bool { return part.Fold != program.Sum })
		if !ok || selects || op.Shape.Size() != result.Len || reader.Model != producer.Model {
			continue
		}
		op.Parts = []program.Part{{Fold: program.Keep, Formula: program.Identity()}}
		kept := []program.Value{{Buffer: result.Buffer, Shape: op.Shape}}
		both := joinReductions(reader, program.Instr{Op: op, In: kept, Out: kept})
		if fused, ok := inline(producer, both); ok && d.canJoin(fused, i) && target.Takes(&fused) {
			fused.Origin = producer.Origin
			d.remove(j)
			d.replace(i, fused)
			return
		}
	}
}

// recomputeMasks has a reader that needs only the sign of Map i's result compute it, if it reads that Map's inputs anyway.
// The gradient of a normalisation so gets the mask of the ReLU that follows from the input, which it needs in any case.
// Unlike the value, the sign does not depend on whether it was rounded to 16 bits.
func (d *dataflow) recomputeMasks(i int, target program.Target) {
	producer := d.program.Instrs[i]
	if !fast(producer) {
		return
	}
	result := producer.Out[0]
	readers := slices.DeleteFunc(d.readersOf(result), func(j int) bool { return !onlyMasksBy(d.program.Instrs[j], result.Buffer) })
	for j, instr := range d.inlineInto(readers, i, target) {
		if len(largeInputs(instr)) < len(largeInputs(d.program.Instrs[j])) {
			d.replace(j, instr)
		}
	}
}

// onlyMasksBy reports whether an instruction has formulas, and they read b only as the second argument of a ReLUGrad.
func onlyMasksBy(instr program.Instr, b *program.Buffer) bool {
	formulas, _ := formulasOf(instr)
	for _, f := range formulas {
		loads := func(term int) bool { return f[term].Code == program.Load && instr.In[f[term].Args[0]].Buffer == b }
		if loads(len(f) - 1) {
			return false
		}
		for _, term := range f {
			for position, arg := range term.Args[:term.Code.Arity()] {
				if loads(arg) && (term.Code != program.ReLUGrad || position != 1) {
					return false
				}
			}
		}
	}
	return formulas != nil
}
