package cudnn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/tensor"
)

const (
	mostConfigs = 64 // of a heuristic's, that are looked at
	mostNotes   = 16

	// leastWorkspace is allowed however low the scratch limit is. The leanest engines for tensor cores need a few
	// hundred bytes.
	leastWorkspace = 4 << 10
)

type plan struct {
	library        *cudnn
	name           string
	descriptor     uintptr
	workspaceBytes int
}

// Plan takes the first precompiled engine in the library's own order that the policy allows.
func (l *cudnn) Plan(call kernels.Call) (library.Plan, error) {
	if err := checkForm(call); err != nil {
		return nil, err
	}
	b := &builder{cudnn: l}
	graph := b.graph(convolutionOf(call))
	for _, mode := range []int32{bestFirst, lastResort} {
		for _, config := range b.configs(graph, mode) {
			if p := l.try(config, call); p != nil {
				l.plans = append(l.plans, b)
				return p, nil
			}
		}
	}
	b.destroy()
	return nil, cmp.Or(b.err, errors.New("cuDNN has no engine for these shapes within the scratch limit"))
}

func (b *builder) configs(graph uintptr, mode int32) []uintptr {
	heuristic := b.describe(heuristicKind, append([]attribute{
		with(heuristicGraph, ofDescriptor, graph),
		with(heuristicMode, ofHeuristic, mode),
	}, b.cudnn.cardOfHeuristic...)...)
	configs := make([]uintptr, mostConfigs)
	for i := range configs {
		configs[i] = b.empty(configKind)
	}
	return read(b, heuristic, heuristicResults, ofDescriptor, configs)
}

// try gives the plan of an engine's configuration, or nil if it is not allowed or does not build.
func (l *cudnn) try(config uintptr, call kernels.Call) *plan {
	b, factors := &builder{cudnn: l}, call.In[0].DType
	engine := b.empty(engineKind)
	read(b, config, configEngine, ofDescriptor, []uintptr{engine})
	notes := read(b, engine, engineNotes, ofNote, make([]int32, mostNotes))
	if b.precompiled(engine) && !slices.ContainsFunc(notes, func(note int32) bool { return l.forbids(note, factors) }) {
		name := library.Name(fmt.Sprint("cudnn engine ", b.readInt(engine, engineIndex)), factors, slices.Contains(notes, tensorCores))
		descriptor := b.describe(planKind, append([]attribute{with(planConfig, ofDescriptor, config)}, l.cardOfPlan...)...)
		workspace := b.readInt(descriptor, planWorkspace)
		if b.err == nil && (call.ScratchLimit == 0 || tensor.Align(workspace) <= max(call.ScratchLimit, leastWorkspace)) {
			l.plans = append(l.plans, b)
			return &plan{l, name, descriptor, workspace}
		}
	}
	b.destroy()
	return nil
}

// precompiled reports whether an engine can do without NVRTC, which may be absent, and is slow to compile each plan.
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

func (p *plan) Name() string      { return p.name }
func (p *plan) ScratchBytes() int { return p.workspaceBytes }

func (p *plan) Queue(stream driver.Stream, call kernels.Call) error {
	l, c := p.library, convolutionOf(call)
	ids, addresses := []int{idX, idW, idY}, []uintptr{c.x.Address, c.w.Address, c.y.Address}
	if c.epilogue.Bias {
		ids, addresses = append(ids, idBias), append(addresses, call.In[2].Address)
	}
	b := &builder{cudnn: l}
	defer b.destroy()
	pack := b.describe(packKind,
		with(packIDs, ofInt64, ids...),
		with(packAddresses, ofAddress, addresses...),
		with(packWorkspace, ofAddress, call.Scratch))
	if err := cmp.Or(b.err, l.check("choosing a stream", l.c.SetStream(l.handle, uintptr(stream)))); err != nil {
		return err
	}
	return l.check("convolving", l.c.Execute(l.handle, p.descriptor, pack))
}
