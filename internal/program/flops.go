package program

// FLOPs counts the multiplications and additions of an instruction's products, with a convolution counted as
// direct. Any other instruction counts one for each element of its largest operand.
func (in *Instr) FLOPs() int {
	switch op := in.Op.(type) {
	case MatMul:
		a := in.In[0].Shape
		if op.TransposeA {
			return 2 * in.Out[0].Len * a[len(a)-2]
		}
		return 2 * in.Out[0].Len * a.Last()
	case Conv:
		return convFLOPs(in.In[1], in.Out[0])
	case ConvInputGrad:
		return convFLOPs(in.In[1], in.In[0])
	case ConvKernelGrad:
		return convFLOPs(in.Out[0], in.In[1])
	}
	elements := in.Out[0].Len
	for _, v := range in.In {
		elements = max(elements, v.Len)
	}
	return elements
}

func convFLOPs(kernel, y Value) int { return 2 * kernel.Len * (y.Len / y.Shape.Last()) }
