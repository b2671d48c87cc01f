package cudnn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/program"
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
	graph          *graph
	name           string
	descriptor     uintptr
	workspaceBytes int
}

// Plan takes the first engine in the library's own order that the policy allows.
func (l *cudnn) Plan(call kernels.Call) (library.Plan, error) {
	switch call.Op.(type) {
	case program.Attention, program.AttentionGrad:
		return l.planAttention(call)
	}
	return l.plan(call)
}

func (l *cudnn) plan(call kernels.Call) (library.Plan, error) {
	g, err := l.graphOf(call)
	if err != nil {
		return nil, err
	}
	descriptor := g.finish()
	for _, mode := range []int32{bestFirst, lastResort} {
		for _, config := range g.configs(descriptor, mode) {
			if p := l.try(g, config, call); p != nil {
				l.plans = append(l.plans, g.builder)
				return p, nil
			}
		}
	}
	g.destroy()
	return nil, cmp.Or(g.err, errors.New("cuDNN has no engine for these shapes within the scratch limit"))
}

func (l *cudnn) graphOf(call kernels.Call) (g *graph, err error) {
	g = &graph{builder: &builder{cudnn: l}}
	switch op := call.Op.(type) {
	case program.Attention:
		if err = l.checkAttention(op, call); err == nil {
			g.attention(op, call)
		}
	case program.AttentionGrad:
		if err = l.checkAttention(program.Attention(op), call); err == nil {
			g.attentionGrad(program.Attention(op), call)
		}
	default:
		if err = checkConvolution(call); err == nil {
			g.convolution(call)
		}
	}
	return g, err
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
func (l *cudnn) try(g *graph, config uintptr, call kernels.Call) *plan {
	b, factors := &builder{cudnn: l}, call.In[0].DType
	engine := b.empty(engineKind)
	read(b, config, configEngine, ofDescriptor, []uintptr{engine})
	notes := read(b, engine, engineNotes, ofNote, make([]int32, mostNotes))
	if (g.mayCompile || b.precompiled(engine)) && !slices.ContainsFunc(notes, func(note int32) bool { return l.forbids(note, factors) }) {
		name := library.Name(fmt.Sprint("cudnn engine ", b.readInt(engine, engineIndex)), factors, slices.Contains(notes, tensorCores))
		descriptor := b.describe(planKind, append([]attribute{with(planConfig, ofDescriptor, config)}, l.cardOfPlan...)...)
		workspace := b.readInt(descriptor, planWorkspace)
		if b.err == nil && fits(g.scratchBytes+workspace, call) {
			l.plans = append(l.plans, b)
			return &plan{l, g, name, descriptor, workspace}
		}
	}
	b.destroy()
	return nil
}

func fits(scratchBytes int, call kernels.Call) bool {
	return call.ScratchLimit == 0 || tensor.Align(scratchBytes) <= max(call.ScratchLimit, leastWorkspace)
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
func (p *plan) ScratchBytes() int { return p.graph.scratchBytes + p.workspaceBytes }

func (p *plan) Queue(stream driver.Stream, call kernels.Call) error {
	l := p.library
	b := &builder{cudnn: l}
	defer b.destroy()
	ids, addresses := p.graph.locate(call)
	pack := b.describe(packKind,
		with(packIDs, ofInt64, ids...),
		with(packAddresses, ofAddress, addresses...),
		with(packWorkspace, ofAddress, call.Scratch+uintptr(p.graph.scratchBytes)))
	if err := cmp.Or(b.err, l.check("choosing a stream", l.c.SetStream(l.handle, uintptr(stream)))); err != nil {
		return err
	}
	return l.check(p.graph.doing, l.c.Execute(l.handle, p.descriptor, pack))
}
