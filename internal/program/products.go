package program

import "slices"

// foldTransposes has a matrix product read its operands as they are stored.
func foldTransposes(p *Program, o Options) {
	transposes := map[*Buffer]Instr{}
	for i := range p.Instrs {
		instr := &p.Instrs[i]
		switch op := instr.Op.(type) {
		case Transpose:
			transposes[instr.Out[0].Buffer] = *instr
		case MatMul:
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

// fuseEpilogues joins a bias, a ReLU or a ReLU's gradient to the product that feeds it.
func fuseEpilogues(p *Program, o Options) {
	for i := range p.Instrs {
		readers, private := p.readers(i)
		if !private || len(readers) != 1 {
			continue
		}
		reader := &p.Instrs[readers[0]]
		if fused, ok := withEpilogue(p.Instrs[i], *reader); ok && p.canSink(i, readers[0]) {
			*reader = fused
		}
	}
	dropDead(p, o)
}

// withEpilogue gives the one instruction that does the work of a product and then of step, if there is one.
func withEpilogue(product, step Instr) (Instr, bool) {
	result := product.Out[0]
	if _, ok := step.Op.(Map); !ok || !step.temporary() || step.In[0].Buffer != result.Buffer ||
		step.Out[0].Len != result.Len || step.Out[0].DType != result.DType {
		return Instr{}, false
	}
	fused := product
	fused.Out = []Value{{step.Out[0].Buffer, result.Shape}}
	ok := false
	switch op := product.Op.(type) {
	case MatMul:
		ok = op.extend(step, result)
		fused.Op = op
	case Conv:
		ok = op.extend(step, result)
		fused.Op = op
	case ConvInputGrad:
		ok = op.extend(step, result)
		fused.Op = op
	case MaxPoolGrad: // Its gate is its own first input.
		fused.Op = MaxPoolGrad{op.Window, true}
		return fused, step.applies(Gate) && step.In[1].Buffer == product.In[0].Buffer
	}
	fused.In = slices.Concat(product.In, step.In[1:])
	if ok && step.applies(Add) {
		fused.In[len(fused.In)-1].Shape = result.Shape[len(result.Shape)-1:]
	}
	return fused, ok
}

// extend adds step to the epilogue, if that can do it next.
func (e *Epilogue) extend(step Instr, result Value) bool {
	operand, width := step.In[len(step.In)-1], result.Shape.Last()
	usable := operand.DType == result.DType && operand.Buffer != result.Buffer
	switch {
	case e.Gate:
		return false
	case step.applies(Gate) && usable && operand.Len == result.Len:
		e.Gate = true
	case step.applies(ReLU) && !e.ReLU:
		e.ReLU = true
	case step.applies(Add) && usable && *e == Epilogue{} && operand.Len == width && operand.Shape.Last() == width:
		e.Bias = true
	default:
		return false
	}
	return true
}

func (in *Instr) applies(code Opcode) bool {
	op, ok := in.Op.(Map)
	return ok && slices.Equal(op.Formula, Apply(code))
}
