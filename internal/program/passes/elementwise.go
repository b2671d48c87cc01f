package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// fuseElementwise writes a Map's formula into the Maps and Reduces that read its result, which then never goes
// through memory. It walks backwards, so that the readers of a value have already merged where they can.
func fuseElementwise(p *program.Program, o Options) {
	d := newDataflow(p)
	for i := range slices.Backward(p.Instrs) {
		producer := p.Instrs[i]
		if !d.inlinable(producer) {
			continue
		}
		readers := d.readersOf(producer.Out[0])
		if len(readers) > 1 && (!fast(producer) || len(largeInputs(producer)) > 1) {
			continue // Computing it for each reader would cost more than reading its result.
		}
		fused := d.inlineInto(readers, i, o.Target)
		if len(fused) < len(readers) && len(producer.In) > 0 {
			continue
		}
		for j, instr := range fused {
			d.replace(j, instr)
		}
		if len(fused) == len(readers) {
			d.remove(i)
		}
	}
	dropDead(p, o)
}

// inlinable reports whether an instruction is a Map whose result its readers could compute for themselves.
func (d *dataflow) inlinable(instr program.Instr) bool {
	_, ok := instr.Op.(program.Map)
	return ok && instr.Out[0].DType == tensor.Float32 && d.private(instr.Out[0])
}

// inlineInto gives, by position, those readers that can take the formula of instruction i, with it inlined.
func (d *dataflow) inlineInto(readers []int, i int, target program.Target) map[int]program.Instr {
	fused := map[int]program.Instr{}
	for _, j := range readers {
		if instr, ok := inline(d.program.Instrs[i], d.program.Instrs[j]); ok && target.Takes(&instr) && d.canSink(i, j) {
			fused[j] = instr
		}
	}
	return fused
}

// fast reports whether a Map has no term that takes much longer than a multiplication.
func fast(instr program.Instr) bool {
	return !slices.ContainsFunc(instr.Op.(program.Map).Formula, func(t program.Term) bool {
		return t.Code >= program.Sqrt && t.Code <= program.Digamma || t.Code == program.Div || t.Code == program.Pow
	})
}

// largeInputs gives the inputs of a Map or a Reduce that are not broadcast.
func largeInputs(instr program.Instr) []program.Value {
	_, shape := formulasOf(instr)
	return slices.DeleteFunc(slices.Clone(instr.In), func(v program.Value) bool { return v.Len != shape.Size() })
}
