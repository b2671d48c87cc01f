// Package session puts a checked spec on devices. It opens them, compiles the model's programs for them, chooses kernels
// and plans every byte of memory, much as model.to(device) and torch.compile do together. It can stop there and describe
// the plan, which is pipe plan, or take the memory and give a trainer that is ready for its first step.
package session

import (
	"cmp"
	"errors"
	"strings"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/result"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/usage"
)

// Config says what a session is for.
type Config struct {
	Datasets []string       // to compile programs for; those that the spec lacks are passed over
	World    *devices.World // nil for one process
	Length   spec.Length
	Alone    bool // whether this rank works by itself on purpose, while any others wait
	// OneDevice puts the whole of each step on one device, whatever the mesh.
	OneDevice bool
}

// Session is a plan that is ready to run on its devices.
type Session struct {
	// Trainer trains and evaluates. Its model has no weights until some are loaded.
	Trainer *train.Run

	planner *planner
	loaded  *layout
}

// Open takes the devices and their memory.
func Open(p *spec.Plan, c Config) (_ *Session, err error) {
	c.World = cmp.Or(c.World, devices.Alone())
	if _, ranks := devices.Rank(); ranks != c.World.Size && !c.Alone {
		return nil, usage.Errorf("only pipe run can share its work among %d ranks; start this without mpirun", ranks)
	}
	pl, err := newPlanner(p, c)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, pl.devices.Close())
		}
	}()
	l, err := pl.load(p.Data, c.Datasets)
	if err != nil {
		return nil, err
	}
	if !l.mesh.Fits() {
		return nil, pl.shortfall(l, c.Datasets)
	}
	if err := l.mesh.Allocate(); err != nil {
		return nil, err
	}
	trainer := &train.Run{Spec: p.Spec.Train, Programs: l.programs, Mesh: l.mesh, World: c.World, Data: l.data, Log: p.Log()}
	trainer.Cached = p.Caches(step.Train)
	return &Session{Trainer: trainer, planner: pl, loaded: l}, nil
}

// Close waits for the devices, and frees them.
func (s *Session) Close() error { return s.planner.devices.Close() }

// Devices names the devices, with commas between them.
func (s *Session) Devices() string { return s.planner.deviceNames() }

// Describe says what the session runs.
func (s *Session) Describe() *result.Explanation { return s.planner.describe(s.loaded) }

// DescribeAll says what a session for all of the plan's datasets would run on the same devices.
func (s *Session) DescribeAll() (*result.Explanation, error) {
	l, err := s.planner.load(s.planner.plan.Data, spec.Datasets)
	if err != nil {
		return nil, err
	}
	return s.planner.describe(l), nil
}

// Announce logs the devices, any advice on using them better, and the layers.
func (s *Session) Announce() {
	log, set, programs := s.Trainer.Log, s.planner.devices, s.loaded.programs
	for _, d := range set {
		info := d.Info()
		log.Info("device", "name", info.Name, "model", info.Model, "features", strings.Join(info.Features, ", "), "why", s.planner.reason)
	}
	if advice := precisionAdvice(set[0].Info(), s.planner.options.Precision, programs.Layers); advice != "" {
		log.Info(advice)
	}
	layers := programs.Layers
	if len(layers) > maxLoggedLayers {
		log.Info("model", "layers", len(layers), "parameters", s.planner.plan.Model.Parameters(), "details", "pipe plan lists every layer")
		layers = summarize(layers)
	}
	for _, layer := range layers {
		pairs := []any{"name", layer.Name, "output", layer.Shape.String(), "parameters", layer.Parameters}
		if programs.Job.Settings.Stages > 1 {
			pairs = append(pairs, "stage", layer.Stage, "device", set[layer.Stage*programs.Job.Settings.Shards].Info().Name)
		}
		log.Info("layer", pairs...)
	}
}
