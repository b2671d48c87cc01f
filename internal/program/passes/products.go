package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// foldTransposes has a matrix product read its operands as they are stored.
func foldTransposes(p *program.Program, o Options) {
	transposes := map[*program.Buffer]program.Instr{}
	for i := range p.Instrs {
		instr := &p.Instrs[i]
		switch op := instr.Op.(type) {
		case program.Permute:
			if rank := len(op.Axes); rank > 1 && slices.Equal(op.Axes, program.Transpose(rank).Axes) {
				transposes[instr.Out[0].Buffer] = *instr
			}
		case program.MatMul:
			for j, flag := range []*bool{&op.TransposeA, &op.TransposeB} {
				if t, ok := transposes[instr.In[j].Buffer]; ok && t.Out[0].Shape.Equal(instr.In[j].Shape) {
					instr.In[j], *flag = t.In[0], !*flag
				}
			}
			instr.Op = op
		}
	}
	dropDead(p, o)
}

// fuseEpilogues joins a Map, such as a bias, a residual connection, a ReLU or a ReLU's gradient, to the product that feeds it.
func fuseEpilogues(p *program.Program, o Options) {
	d := newDataflow(p)
	for i := range p.Instrs {
		result := p.Instrs[i].Out[0]
		readers := d.readersOf(result)
		if !d.private(result) || len(readers) != 1 {
			continue
		}
		step := p.Instrs[readers[0]]
		if fused, ok := withEpilogue(p.Instrs[i], step); ok && d.suitsEpilogue(step, result, o) && o.Target.Takes(&fused) && d.canSink(i, readers[0]) {
			d.remove(i)
			d.replace(readers[0], fused)
		}
	}
	dropDead(p, o)
}

// suitsEpilogue reports whether a product can read the other large operands of a Map at no loss. It would round them to 16
// bits, which only a mask can bear, and it could not compute an operand on the way, as the Map could.
func (d *dataflow) suitsEpilogue(step program.Instr, product program.Value, o Options) bool {
	if masks(step.Op.(program.Map)) {
		return true
	}
	return !slices.ContainsFunc(step.In, func(v program.Value) bool {
		if v.Buffer == product.Buffer || v.Len <= product.Shape.Last() && v.Len < product.Len {
			return false
		}
		computed := d.private(v) && d.inlinable(d.program.Instrs[d.writer[v.Buffer]]) && len(d.readers[v.Buffer]) == 1
		return computed || o.Half != tensor.Invalid && v.Len > product.Shape.Last()
	})
}

func masks(m program.Map) bool { return m.Formula.Equal(program.Apply(program.ReLUGrad)) }

// withEpilogue gives the one instruction that does the work of a product and then of step, if there is one.
func withEpilogue(product, step program.Instr) (fused program.Instr, ok bool) {
	result := product.Out[0]
	next, ok := step.Op.(program.Map)
	if !ok || isEffect(step) || step.Out[0].Len != result.Len || step.Out[0].DType != result.DType {
		return fused, false
	}
	fused = product
	fused.Out = []program.Value{{Buffer: step.Out[0].Buffer, Shape: result.Shape}}
	if pool, ok := product.Op.(program.MaxPoolGrad); ok { // It can only mask by its own input.
		fused.Op = program.MaxPoolGrad{Window: pool.Window, ReLUGrad: true}
		return fused, masks(next) && step.In[1].Buffer == product.In[0].Buffer
	}
	epilogue, ok := program.EpilogueOf(product.Op)
	if !ok {
		return fused, false
	}
	if len(epilogue) == 0 {
		epilogue = program.Epilogue(program.Identity())
	}

	m := merger{inputs: slices.Concat(product.Out, product.In[2:])}
	sofar := m.add(program.Formula(epilogue), func(input int) int { return m.load(m.inputs[input]) })
	m.add(next.Formula, func(input int) int {
		v := step.In[input]
		if v.Buffer == result.Buffer {
			return sofar
		}
		operand, fits := reshaped(v, step.Out[0].Shape, result.Shape)
		if width := result.Shape.Last(); v.Len == width && v.Shape.Last() == width && !masks(next) {
			operand.Shape = tensor.Shape{width} // as a bias is
		}
		ok = ok && fits && v.DType == result.DType
		return m.load(operand)
	})
	fused.Op, fused.In = program.WithEpilogue(product.Op, program.Epilogue(m.formula)), slices.Concat(product.In[:2], m.inputs[1:])
	return fused, ok
}
