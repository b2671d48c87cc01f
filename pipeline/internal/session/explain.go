package session

import (
	"errors"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// Explain opens the devices and plans a run on them, without taking their memory.
func Explain(p *spec.Plan) (_ *result.Explanation, err error) {
	pl, err := newPlanner(p, Config{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, pl.devices.Close()) }()
	l, err := pl.load(p.Data, spec.Datasets)
	if err != nil {
		return nil, err
	}
	e := pl.describe(l)
	e.MaxBatchSize = pl.maxBatchSize(l.programs.Phases[0].Name, spec.Datasets)
	if slices.ContainsFunc(e.Memory, overfull) {
		if least := pl.leastSpreading(spec.Datasets); least != "" {
			e.Advice = append(e.Advice, "it would fit with "+least)
		}
	}
	for _, advice := range []string{precisionAdvice(pl.devices[0].Info(), e.Precision, e.Layers), pl.oversubscription(l.mesh)} {
		if advice != "" {
			e.Advice = append(e.Advice, advice)
		}
	}
	return e, nil
}

// describe gives all of an Explanation that takes no search.
func (pl *planner) describe(l *layout) *result.Explanation {
	e := &result.Explanation{
		Device: pl.deviceNames(), Layers: l.programs.Layers, Memory: l.mesh.Memory(), Fits: l.mesh.Fits(),
		Precision: pl.options.Precision, Partials: pl.partials(),
	}
	for _, u := range e.Memory {
		e.DeviceBytes = max(e.DeviceBytes, u.Total)
	}
	for _, phase := range l.programs.Phases {
		arrival, pinned := l.mesh.Arrival(phase.Name)
		e.Datasets = append(e.Datasets, result.DatasetPlan{Name: phase.Name, Stages: l.data[phase.Name].Describe(), Arrival: arrival, Pinned: pinned})
	}
	if pl.plan.Model == nil {
		return e
	}
	e.Parameters, e.OutputShape = pl.plan.Model.Parameters(), e.Layers[len(e.Layers)-1].Shape
	first := l.programs.Phases[0]
	batch, update := inOrder(first.Routines[first.Largest()]), inOrder(l.programs.Update)
	e.Tensors = tensorPlans(l.programs)
	if first.Name == step.Train {
		addCost(e, l.mesh, batch, l.programs.Job.Settings.BatchesPerStep())
		addCost(e, l.mesh, update, l.programs.Job.Settings.Replicas)
		for _, region := range l.programs.State.Regions { // The replicas add these up round a ring.
			e.BytesExchanged += 2 * (l.programs.Job.Settings.Replicas - 1) * region.Pending.Size
		}
		addTransfers(e, first.Routines[first.Largest()], l.programs.Job.Settings.BatchesPerStep())
	} else {
		addCost(e, l.mesh, batch, 1)
		addTransfers(e, first.Routines[first.Largest()], 1)
	}
	shards := l.programs.Job.Settings.Shards
	for _, p := range slices.Concat(inOrder(firstShard(first.Routines[first.Largest()], shards)), inOrder(firstShard(l.programs.Update, shards))) {
		for i, implementation := range l.mesh.Executable(p).Implementations() {
			instr := p.Instrs[i]
			e.Ops = append(e.Ops, result.OpPlan{
				Layer: instr.Layer, Backward: instr.Backward, Op: instr.Op.String(), Shape: append([]int{}, instr.Out[0].Shape...),
				FLOPs: instr.FLOPs(), Implementation: implementation,
			})
			e.FLOPs += instr.FLOPs()
		}
	}
	return e
}

// addCost counts programs that run a number of times in each step.
func addCost(e *result.Explanation, m *mesh.Mesh, programs []*program.Program, times int) {
	for _, p := range programs {
		cost := m.Executable(p).Cost()
		e.Launches, e.BytesMoved = e.Launches+times*cost.Launches, e.BytesMoved+times*cost.BytesMoved
		for i, instr := range p.Instrs {
			if exchange, ok := instr.Op.(program.Exchange); ok {
				e.BytesExchanged += times * exchange.Sent(&p.Instrs[i])
			}
		}
	}
}

// addTransfers counts the copies between a routine's stages.
func addTransfers(e *result.Explanation, routine step.Routine, times int) {
	for _, piece := range routine {
		for _, t := range slices.Concat(piece.Pull, piece.Push) {
			e.BytesExchanged += times * t.Own.Bytes()
		}
	}
}

func firstShard(routine step.Routine, shards int) (pieces step.Routine) {
	for stage := range slices.Chunk(routine, shards) {
		pieces = append(pieces, stage[0])
	}
	return pieces
}

// tensorPlans says how each weight is spread.
func tensorPlans(programs *step.Compiled) (plans []result.TensorPlan) {
	for _, w := range programs.Job.Model.Weights {
		e := programs.State.Find(w.Name)
		plan := result.TensorPlan{Name: w.Name, Shape: append([]int{}, w.Shape...), Stage: e.Stage, Layout: slices.Repeat([]string{"whole"}, len(w.Shape))}
		if axis := e.Split.Axis(w.Shape); axis != program.None {
			plan.Layout[axis] = "shards"
		}
		h := e.Held[0]
		if plan.Partitioned, plan.DeviceBytes = !h.Resident, h.Share.Bytes(); plan.Partitioned {
			plan.DeviceBytes = h.Part.Bytes()
		}
		plans = append(plans, plan)
	}
	return plans
}

// inOrder lists the programs of a routine as one batch meets them: forward through the stages, and back.
func inOrder(routine step.Routine) (programs []*program.Program) {
	for _, piece := range routine {
		programs = append(programs, piece.Forward)
	}
	for _, piece := range slices.Backward(routine) {
		programs = append(programs, piece.Backward)
	}
	return slices.DeleteFunc(programs, func(p *program.Program) bool { return len(p.Instrs) == 0 })
}
