package cublas

import (
	"cmp"
	"errors"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// workspaceLimit is the size that NVIDIA recommends for Hopper, the most of any card.
const workspaceLimit = 32 << 20

// plan computes outᵀ = bᵀ·aᵀ, because a matrix in row order is its transpose in the library's column order.
type plan struct {
	*cublas
	desc, left, right, out uintptr
	factors                tensor.DType
	choice                 choice
}

func (l *cublas) Plan(call kernels.Call) (library.Plan, error) {
	op, ok := call.Op.(program.MatMul)
	if !ok {
		return nil, library.ErrOtherOp
	}
	p := &plan{cublas: l, factors: call.In[0].DType}
	preference, err := p.describe(op, call.In[0].Type, call.In[1].Type, call.Out[0].Type, call.ScratchLimit)
	if err != nil {
		return nil, err
	}
	var found int32
	code := l.c.GetHeuristic(l.handle, p.desc, p.left, p.right, p.out, p.out, preference, 1, &p.choice, &found)
	if err := l.check("choosing an algorithm", cmp.Or(code, p.choice.State)); err != nil {
		return nil, err
	}
	if found == 0 {
		return nil, errors.New("cuBLASLt has no algorithm for these shapes")
	}
	return p, nil
}

// describe creates the plan's descriptors, and one of its preferences.
func (p *plan) describe(op program.MatMul, a, b, out tensor.Type, room int) (preference uintptr, err error) {
	if len(b.Shape) == 2 && !op.TransposeA {
		a.Shape, out.Shape = oneMatrix(a.Shape), oneMatrix(out.Shape)
	}
	batch := out.Shape.Size() / matrixSize(out.Shape)
	err = cmp.Or(
		p.operation(op),
		p.layout(&p.left, b, batch), p.layout(&p.right, a, batch), p.layout(&p.out, out, batch),
		p.prefer(&preference, a, b, out, room))
	return preference, err
}

// oneMatrix joins a batch's rows.
func oneMatrix(s tensor.Shape) tensor.Shape { return tensor.Shape{s.Size() / s.Last(), s.Last()} }

func matrixSize(s tensor.Shape) int { return s[len(s)-2:].Size() }

func (p *plan) operation(op program.MatMul) error {
	compute := int32(compute32)
	if p.policy.TF32 && p.factors == tensor.Float32 {
		compute = computeTF32
	}
	form := map[bool]int32{false: plain, true: transposed}
	return p.create(&p.desc, func(desc *uintptr) status { return p.c.DescCreate(desc, compute, real32) }, p.c.DescDestroy,
		with(p.c.DescSet, transposeA, form[op.TransposeB]),
		with(p.c.DescSet, transposeB, form[op.TransposeA]))
}

var dataTypes = map[tensor.DType]int32{tensor.Float32: real32, tensor.Float16: real16, tensor.BFloat16: realBrain}

func (p *plan) layout(layout *uintptr, t tensor.Type, batch int) error {
	shape := t.Shape
	rows, columns, stride := shape.Last(), shape[len(shape)-2], 0
	if shape.Size() > matrixSize(shape) {
		stride = matrixSize(shape)
	}
	create := func(layout *uintptr) status { return p.c.LayoutCreate(layout, dataTypes[t.DType], rows, columns, rows) }
	return p.create(layout, create, p.c.LayoutDestroy,
		with(p.c.LayoutSet, batchCount, int32(batch)),
		with(p.c.LayoutSet, batchStride, int64(stride)))
}

func (p *plan) prefer(preference *uintptr, a, b, out tensor.Type, room int) error {
	// Each row of each matrix of a batch starts on this boundary.
	alignment := func(t tensor.Type) int32 {
		bytes := t.Shape.Last()*t.DType.Size() | tensor.Alignment
		return int32(bytes & -bytes)
	}
	set := p.c.PreferenceSet
	attributes := []attribute{
		with(set, maxWorkspace, int64(min(room, workspaceLimit))),
		with(set, reductions, p.reductionSchemes(out.DType)),
		with(set, alignmentA, alignment(b)), with(set, alignmentB, alignment(a)),
		with(set, alignmentC, alignment(out)), with(set, alignmentD, alignment(out)),
	}
	return p.create(preference, p.c.PreferenceCreate, p.c.PreferenceDestroy, attributes...)
}

// reductionSchemes gives the ways in which the parts of a split product may be added up.
func (p *plan) reductionSchemes(out tensor.DType) int32 {
	switch {
	case out != tensor.Float32 && !p.policy.HalfPartials:
		return reduceInFloat32
	case p.policy.Deterministic:
		return reduceInFloat32 | reduceInOutputType
	}
	return reduceInFloat32 | reduceInOutputType | reduceInPlace
}

func (p *plan) Name() string {
	return library.Name("cublasLt", p.factors, p.policy.TF32 || p.factors != tensor.Float32)
}

func (p *plan) ScratchBytes() int { return p.choice.WorkspaceSize }

func (p *plan) Queue(q library.Queue, call kernels.Call) error {
	one, zero := float32(1), float32(0)
	a, b, out := call.In[0].Address, call.In[1].Address, call.Out[0].Address
	return p.check("multiplying", p.c.Matmul(p.handle, p.desc, &one, b, p.left, a, p.right, &zero, out, p.out, out, p.out,
		&p.choice.Algo, call.Scratch, p.choice.WorkspaceSize, uintptr(q.Stream())))
}
