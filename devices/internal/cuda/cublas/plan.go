package cublas

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// workspaceLimit is the size that NVIDIA recommends for Hopper, the most of any card.
const workspaceLimit = 32 << 20

var epilogues = map[program.Steps]int32{
	{}:                       noEpilogue,
	{Bias: true}:             biasEpilogue,
	{ReLU: true}:             reluEpilogue,
	{Bias: true, ReLU: true}: reluBiasEpilogue,
}

func (*cublas) Epilogues(op program.Op) []program.Steps {
	if _, ok := op.(program.MatMul); !ok {
		return nil
	}
	return slices.Collect(maps.Keys(epilogues))
}

// plan computes outᵀ = bᵀ·aᵀ, because a matrix in row order is its transpose in the library's column order. A bias
// then has a value for each row, as the library wants.
type plan struct {
	library                *cublas
	desc, left, right, out uintptr
	factors                tensor.DType
	epilogue               program.Steps
	choice                 choice
}

func (l *cublas) Plan(call kernels.Call) (library.Plan, error) {
	p, preference, err := l.describe(call)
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

// describe creates a plan's descriptors, and one of its preferences.
func (l *cublas) describe(call kernels.Call) (p *plan, preference uintptr, err error) {
	op, a, b, out := call.Op.(program.MatMul), call.In[0].Type, call.In[1].Type, call.Out[0].Type
	p = &plan{library: l, factors: a.DType, epilogue: library.StepsOf(call)}
	if p.epilogue.Bias && call.In[2].DType != out.DType {
		return nil, 0, fmt.Errorf("cuBLASLt adds no %v bias to a %v result", call.In[2].DType, out.DType)
	}
	if len(b.Shape) == 2 && !op.TransposeA {
		a.Shape, out.Shape = oneMatrix(a.Shape), oneMatrix(out.Shape)
	}
	batch := out.Shape.Size() / matrixSize(out.Shape)
	err = cmp.Or(
		p.operation(op),
		l.layout(&p.left, b, batch), l.layout(&p.right, a, batch), l.layout(&p.out, out, batch),
		l.prefer(&preference, a, b, out, min(cmp.Or(call.ScratchLimit, workspaceLimit), workspaceLimit)))
	return p, preference, err
}

// oneMatrix joins a batch's rows.
func oneMatrix(s tensor.Shape) tensor.Shape { return tensor.Shape{s.Size() / s.Last(), s.Last()} }

func matrixSize(s tensor.Shape) int { return s[len(s)-2:].Size() }

func (p *plan) operation(op program.MatMul) error {
	l, compute := p.library, int32(compute32)
	if l.policy.TF32 && p.factors == tensor.Float32 {
		compute = computeTF32
	}
	form := map[bool]int32{false: plain, true: transposed}
	attributes := []attribute{
		with(l.c.DescSet, transposeA, form[op.TransposeB]),
		with(l.c.DescSet, transposeB, form[op.TransposeA]),
		with(l.c.DescSet, epilogue, epilogues[p.epilogue]),
	}
	if p.epilogue.Bias { // The heuristic reads only the address's alignment. Queue sets the real one.
		attributes = append(attributes, with(l.c.DescSet, biasAddress, int64(tensor.Alignment)))
	}
	return l.create(&p.desc, func(desc *uintptr) status { return l.c.DescCreate(desc, compute, real32) }, l.c.DescDestroy, attributes...)
}

var dataTypes = map[tensor.DType]int32{tensor.Float32: real32, tensor.Float16: real16, tensor.BFloat16: realBrain}

func (l *cublas) layout(layout *uintptr, t tensor.Type, batch int) error {
	shape := t.Shape
	rows, columns, stride := shape.Last(), shape[len(shape)-2], 0
	if shape.Size() > matrixSize(shape) {
		stride = matrixSize(shape)
	}
	create := func(layout *uintptr) status { return l.c.LayoutCreate(layout, dataTypes[t.DType], rows, columns, rows) }
	return l.create(layout, create, l.c.LayoutDestroy,
		with(l.c.LayoutSet, batchCount, int32(batch)),
		with(l.c.LayoutSet, batchStride, int64(stride)))
}

func (l *cublas) prefer(preference *uintptr, a, b, out tensor.Type, workspace int) error {
	// Each row of each matrix of a batch starts on this boundary.
	alignment := func(t tensor.Type) int32 {
		bytes := t.Shape.Last()*t.DType.Size() | tensor.Alignment
		return int32(bytes & -bytes)
	}
	set := l.c.PreferenceSet
	return l.create(preference, l.c.PreferenceCreate, l.c.PreferenceDestroy,
		with(set, maxWorkspace, int64(workspace/tensor.Alignment*tensor.Alignment)),
		with(set, reductions, reductionSchemes(l.policy, out.DType)),
		with(set, alignmentA, alignment(b)), with(set, alignmentB, alignment(a)),
		with(set, alignmentC, alignment(out)), with(set, alignmentD, alignment(out)))
}

// reductionSchemes gives the ways in which the parts of a split product may be added up.
func reductionSchemes(policy library.Policy, out tensor.DType) int32 {
	switch {
	case out != tensor.Float32 && !policy.HalfPartials:
		return reduceInFloat32
	case policy.Deterministic:
		return reduceInFloat32 | reduceInOutputType
	}
	return reduceInFloat32 | reduceInOutputType | reduceInPlace
}

func (p *plan) Name() string {
	return library.Name("cublasLt", p.factors, p.library.policy.TF32 || p.factors != tensor.Float32)
}

func (p *plan) ScratchBytes() int { return p.choice.WorkspaceSize }

func (p *plan) Queue(stream driver.Stream, call kernels.Call) error {
	l := p.library
	if p.epilogue.Bias {
		if err := l.check("setting the bias", with(l.c.DescSet, biasAddress, int64(call.In[2].Address))(p.desc)); err != nil {
			return err
		}
	}
	one, zero := float32(1), float32(0)
	a, b, out := call.In[0].Address, call.In[1].Address, call.Out[0].Address
	return l.check("multiplying", l.c.Matmul(l.handle, p.desc, &one, b, p.left, a, p.right, &zero, out, p.out, out, p.out,
		&p.choice.Algo, call.Scratch, p.choice.WorkspaceSize, uintptr(stream)))
}
