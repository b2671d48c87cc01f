package mesh_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// chain has a layer for each of three stages, and ten samples whose x is their index.
const chain = `
x-data: &data
  source: {generate: {count: 10, fields: {x: {shape: [1], fill: index}}}}
  stages: [{batch: 2}]
data: {train: *data, predict: *data}
model: {layers: [{dense: 3}, {dense: 3}, {dense: 1}]}
loss: {expr: mean(output * output)}
optimizer: {sgd: 1e-3}
predict: {save: out.npy}
`

// spy is a device that notes each program that it runs, after a hook that may hold it up or fail it.
type spy struct {
	device.Device
	device.Linker
	before func(count int) error
	ran    []device.Executable
	loaded map[*program.Instr]device.Executable // by a program's first instruction
}

func (s *spy) Load(p *program.Program) (device.Executable, error) {
	e, err := s.Device.Load(p)
	s.loaded[&p.Instrs[0]] = e
	return e, err
}

func (s *spy) executable(p *program.Program) device.Executable {
	if len(p.Instrs) == 0 {
		return nil
	}
	return s.loaded[&p.Instrs[0]]
}

func (s *spy) NewStream() (device.Stream, error) {
	stream, err := s.Device.NewStream()
	return spyStream{stream, s}, err
}

type spyStream struct {
	device.Stream
	spy *spy
}

func (s spyStream) Run(ctx context.Context, e device.Executable, b *device.Bindings) error {
	if s.spy.before != nil {
		if err := s.spy.before(len(s.spy.ran)); err != nil {
			return err
		}
	}
	s.spy.ran = append(s.spy.ran, e)
	return s.Stream.Run(ctx, e, b)
}

// rig is the chain on a mesh of spies. Its trainer serves only to read batches and weights.
type rig struct {
	t       *testing.T
	mesh    *mesh.Mesh
	trainer *train.Run
	spies   []*spy
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T, set ...string) *rig {
	t.Helper()
	request := must(spec.NewRequest("chain.yaml", spec.Options{Set: set, Device: devices.CPU}))
	request.Text = []byte(chain)
	p := must(request.Compile())
	options, faults := p.Spec.Device.For(devices.CPU), new(schema.Faults)
	opened := must(devices.Open(devices.Config{Kind: devices.CPU, Count: options.Count(), Logger: p.Log()}))
	t.Cleanup(func() { opened.Close() })

	r := &rig{t: t}
	var spies devices.Set
	for _, d := range opened {
		s := &spy{Device: d.(device.Device), Linker: d.(device.Linker), loaded: map[*program.Instr]device.Executable{}}
		r.spies, spies = append(r.spies, s), append(spies, s)
	}
	job := p.StepJob(options, p.Inputs(p.Data, spec.Datasets, faults), spec.Length{}, faults)
	job.Target = r.spies[0].Target()
	programs, inputs := step.Compile(job, faults), map[string]mesh.InputBuffers{}
	for name, data := range p.Data {
		inputs[name] = mesh.InputBuffers{Slots: data.Slots(), SlotBytes: data.SlotBytes()}
	}
	r.mesh = must(mesh.New(programs, spies, mesh.Options{
		World: devices.Alone(), Inputs: inputs, Grouped: options.Schedule == "grouped",
	}))
	r.trainer = &train.Run{Programs: programs, Mesh: r.mesh, Data: p.Data, Log: p.Log()}
	if err := cmp.Or(r.mesh.Load(func(stage int) int { return options.ScratchLimit(r.mesh.Memory()[stage]) }), r.mesh.Allocate(), r.trainer.LoadInitialWeights(t.Context())); err != nil {
		t.Fatal(err)
	}
	return r
}

// step takes one step on all five batches.
func (r *rig) step(ctx context.Context) error {
	reader := must(r.trainer.Read(r.t.Context(), step.Train, stages.Options{Passes: 1}))
	defer reader.Close()
	_, err := r.mesh.Step(ctx, 0, reader.Next)
	return err
}

// passes spells what a device has run of the training batches: F for a forward pass, and B for a backward one.
func (r *rig) passes(stage int) (letters string) {
	piece := r.trainer.Programs.Phase(step.Train).Routines[step.BatchShape{Size: 2}][stage]
	for _, e := range r.spies[stage].ran {
		switch e {
		case r.spies[stage].executable(piece.Forward):
			letters += "F"
		case r.spies[stage].executable(piece.Backward):
			letters += "B"
		}
	}
	return letters
}

func (r *rig) weights() (all []byte) {
	for _, w := range must(r.trainer.Weights()) {
		all = append(all, w.Data...)
	}
	return all
}

var threeStages = []string{"train.accumulate=5", "device={mesh: {stages: 3}, split_after: [dense_0, dense_1]}"}

// The last stage turns straight back, so its one program does both passes.
func TestTheScheduleFillsEachStageAndThenAlternates(t *testing.T) {
	activations := map[string]int{}
	for schedule, want := range map[string][]string{
		"interleaved": {"FFFBFBFBBB", "FFBFBFBFBB", "FFFFF"},
		"grouped":     {"FFFFFBBBBB", "FFFBFBFBBB", "FFFFF"},
	} {
		r := newRig(t, append(threeStages, "device.schedule="+schedule)...)
		if err := r.step(t.Context()); err != nil {
			t.Fatal(err)
		}
		if got := []string{r.passes(0), r.passes(1), r.passes(2)}; !slices.Equal(got, want) {
			t.Errorf("%s: the stages ran %q, want %q", schedule, got, want)
		}
		for i, planned := range r.mesh.Memory() {
			if took := r.spies[i].PeakBytes(); took != planned.Total {
				t.Errorf("%s: stage %d took %d bytes, with %d planned", schedule, i, took, planned.Total)
			}
		}
		activations[schedule] = r.mesh.Memory()[0].Activations
	}
	if activations["grouped"] <= activations["interleaved"] {
		t.Errorf("more micro-batches in flight should need more memory, but the plans are %v", activations)
	}
}

func TestTheScheduleGivesOutputsInOrderWhenALaterReplicaIsFaster(t *testing.T) {
	r := newRig(t, "device.mesh.replicas=2")
	secondHasStarted := make(chan struct{})
	r.spies[0].before = func(int) error {
		<-secondHasStarted
		return nil
	}
	r.spies[1].before = func(count int) error {
		if count == 0 {
			close(secondHasStarted)
		}
		return nil
	}
	reader := must(r.trainer.Read(t.Context(), step.Predict, stages.Options{Passes: 1}))
	defer reader.Close()
	var order []int
	err := r.mesh.Run(t.Context(), r.trainer.Programs.Phase(step.Predict), reader.Next, func(indices []int, _ tensor.Tensor) error {
		order = append(order, indices...)
		return nil
	})
	if err != nil || !slices.Equal(order, []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}) || len(r.spies[0].ran) != 3 || len(r.spies[1].ran) != 2 {
		t.Errorf("the replicas ran %d and %d batches, which gave the samples %v and the error %v", len(r.spies[0].ran), len(r.spies[1].ran), order, err)
	}
}

func TestTheScheduleAbandonsAStepWithoutTrace(t *testing.T) {
	clean := newRig(t, threeStages...)
	start := clean.weights()
	if err := clean.step(t.Context()); err != nil || bytes.Equal(clean.weights(), start) {
		t.Fatalf("a step changed nothing, and gave the error %v", err)
	}
	failure := errors.New("the device failed")
	for stage := range 3 {
		for _, want := range []error{failure, context.Canceled} {
			r := newRig(t, threeStages...)
			ctx, cancel := context.WithCancel(t.Context())
			r.spies[stage].before = func(count int) error {
				switch {
				case count < 3:
					return nil
				case errors.Is(want, context.Canceled):
					cancel()
					return nil
				}
				return want
			}
			if err := r.step(ctx); !errors.Is(err, want) || !bytes.Equal(r.weights(), start) {
				t.Errorf("stage %d: got the error %v, want %v and no change to the weights", stage, err, want)
			}
			cancel()
			r.spies[stage].before = nil
			if err := r.step(t.Context()); err != nil || !bytes.Equal(r.weights(), clean.weights()) {
				t.Errorf("stage %d: after %v, the next step differs from a first one; its error is %v", stage, want, err)
			}
		}
	}
}
