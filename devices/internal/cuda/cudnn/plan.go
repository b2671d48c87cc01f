package cudnn

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/tensor"
)

const (
	mostConfigs = 64 // of a heuristic's, that are looked at
	mostNotes   = 16
)

// plan keeps the kernel, in cuDNN's layout, at the start of scratch. The workspace follows.
type plan struct {
	*cudnn
	name                        string
	descriptor                  uintptr
	kernelBytes, workspaceBytes int
}

// Plan takes the first engine in the library's own order that the policy allows.
func (l *cudnn) Plan(call kernels.Call) (library.Plan, error) {
	c, ok := convolutionOf(call)
	if !ok {
		return nil, library.ErrOtherOp
	}
	if call.Out[0].DType != call.In[0].DType {
		return nil, library.ErrNarrowOnly
	}
	b := &builder{cudnn: l}
	graph := b.graph(c)
	for _, mode := range []int32{bestFirst, lastResort} {
		for _, config := range b.configs(graph, mode) {
			if p := l.try(config, c.w.Type, call.ScratchLimit); p != nil {
				l.plans = append(l.plans, b)
				return p, nil
			}
		}
	}
	b.destroy()
	return nil, cmp.Or(b.err, fmt.Errorf("cuDNN has no engine for these shapes within %d bytes of scratch", call.ScratchLimit))
}

func (b *builder) configs(graph uintptr, mode int32) []uintptr {
	heuristic := b.describe(heuristicKind, append([]attribute{
		with(heuristicGraph, ofDescriptor, graph),
		with(heuristicMode, ofHeuristic, mode),
	}, b.cardOfHeuristic...)...)
	configs := make([]uintptr, mostConfigs)
	for i := range configs {
		configs[i] = b.empty(configKind)
	}
	return read(b, heuristic, heuristicResults, ofDescriptor, configs)
}

// try gives the plan of an engine's configuration, or nil if it is not allowed or does not build.
func (l *cudnn) try(config uintptr, kernel tensor.Type, room int) *plan {
	b := &builder{cudnn: l}
	engine := b.empty(engineKind)
	read(b, config, configEngine, ofDescriptor, []uintptr{engine})
	notes := read(b, engine, engineNotes, ofNote, make([]int32, mostNotes))
	if b.precompiled(engine) && !slices.ContainsFunc(notes, func(note int32) bool { return l.forbids(note, kernel.DType) }) {
		name := library.Name(fmt.Sprint("cudnn engine ", b.readInt(engine, engineIndex)), kernel.DType, slices.Contains(notes, tensorCores))
		p := &plan{cudnn: l, name: name, kernelBytes: tensor.Align(kernel.Bytes())}
		p.descriptor = b.describe(planKind, append([]attribute{with(planConfig, ofDescriptor, config)}, l.cardOfPlan...)...)
		p.workspaceBytes = b.readInt(p.descriptor, planWorkspace)
		if b.err == nil && p.ScratchBytes() <= room {
			l.plans = append(l.plans, b)
			return p
		}
	}
	b.destroy()
	return nil
}

// precompiled reports whether an engine can do without NVRTC, which may be absent, and takes seconds for each plan.
func (b *builder) precompiled(engine uintptr) bool {
	return !slices.Contains(read(b, engine, engineBehaviour, ofBehaviour, make([]int32, mostNotes)), compilesAtRunTime)
}

func (l *cudnn) forbids(note int32, factors tensor.DType) bool {
	switch note {
	case tensorCores:
		return !l.policy.TF32 && factors == tensor.Float32
	case nondeterministic:
		return l.policy.Deterministic
	case roundsPartials:
		return !l.policy.HalfPartials || factors == tensor.Float32
	}
	return note == roundsInputs
}

func (p *plan) Name() string { return p.name }

func (p *plan) ScratchBytes() int { return p.kernelBytes + p.workspaceBytes }

func (p *plan) Queue(q library.Queue, call kernels.Call) error {
	c, _ := convolutionOf(call)
	taps, filters := c.w.Shape[:3].Size(), c.w.Shape[3]
	transpose := func(to, from uintptr, shape ...int) error {
		return q.Launch(kernels.Transpose(to, kernels.Operand{Type: tensor.Type{DType: c.w.DType, Shape: shape}, Address: from}))
	}
	if c.pass != kernelGrad {
		if err := transpose(call.Scratch, c.w.Address, taps, filters); err != nil {
			return err
		}
	}
	if err := p.execute(q, c, call.Scratch); err != nil || c.pass != kernelGrad {
		return err
	}
	return transpose(c.w.Address, call.Scratch, filters, taps)
}

func (p *plan) execute(q library.Queue, c convolution, scratch uintptr) error {
	b := &builder{cudnn: p.cudnn}
	defer b.destroy()
	pack := b.describe(packKind,
		with(packIDs, ofInt64, idX, idW, idY),
		with(packAddresses, ofAddress, c.x.Address, scratch, c.y.Address),
		with(packWorkspace, ofAddress, scratch+uintptr(p.kernelBytes)))
	if err := cmp.Or(b.err, p.check("choosing a stream", p.c.SetStream(p.handle, uintptr(q.Stream())))); err != nil {
		return err
	}
	return p.check("convolving", p.c.Execute(p.handle, p.descriptor, pack))
}
