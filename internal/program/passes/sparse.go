package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// keepGradientsSparse updates an embedding from the rows that the batch looked up, if those are few. The table's gradient is
// then never filled with zeros, summed or read. The update is still that of the whole table.
func keepGradientsSparse(p *program.Program, o Options) {
	d := newDataflow(p)
	for i, scatter := range p.Instrs {
		table := scatter.Out[0]
		if scatter.Op != program.Op(program.Scatter{}) || !d.private(table) || 4*scatter.In[0].Len > table.Len {
			continue
		}
		b := program.Builder{Origin: scatter.Origin}
		sparse := b.Emit(program.Coalesce{Rows: table.Shape[0]}, tensor.Type{}, scatter.In...)
		changes, readers := map[int]program.Instr{i: b.Instrs[0]}, d.readersOf(table)
		for _, j := range readers {
			if instr, ok := onSparse(p.Instrs[j], table, sparse[0], sparse[1]); ok && o.Target.Takes(&instr) {
				changes[j] = instr
			}
		}
		if len(changes) == 1+len(readers) && o.Target.Takes(&b.Instrs[0]) {
			for j, instr := range changes {
				d.replace(j, instr)
			}
		}
	}
}

// onSparse gives a reader of a table as one of its rows that are not zero: an update, or a sum of the elements or their squares.
func onSparse(reader program.Instr, table, rows, indices program.Value) (program.Instr, bool) {
	switch op := reader.Op.(type) {
	case program.Update:
		reader.Op, reader.In = program.SparseUpdate{Dense: op}, slices.Concat([]program.Value{rows}, reader.In[1:], []program.Value{indices})
		return reader, reader.Out[0].Shape.Equal(table.Shape)
	case program.Reduce:
		needsZeros := func(part program.Part) bool {
			return part.Fold != program.Sum || slices.ContainsFunc(part.Formula, func(t program.Term) bool {
				return t.Code != program.Load && t.Code != program.Mul
			})
		}
		if len(reader.In) > 1 || reader.Out[0].Len > 1 || op.Shape.Size() != table.Len || slices.ContainsFunc(op.Parts, needsZeros) {
			break
		}
		reader.Op, reader.In = program.Reduce{Parts: op.Parts, Shape: rows.Shape, To: 2}, []program.Value{rows}
		return reader, true
	}
	return reader, false
}
