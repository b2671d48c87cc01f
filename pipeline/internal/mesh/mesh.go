// Package mesh runs compiled steps on devices: on one, or on replicas of a pipeline of stages.
package mesh

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Options describe how a mesh runs.
type Options struct {
	World    *devices.World
	Demands  map[string]Demand // by dataset
	Grouped  bool              // the grouped schedule, in place of the interleaved one
	WholeCap bool              // take all of each device's memory, and not just what the plan needs
	// ScratchLimit gives the bytes that kernels may use on a device, from all else that it holds.
	ScratchLimit func(Usage) int
	StepTime     time.Duration // how long each batch holds a mesh that has no model
}

// Mesh is devices with a compiled job loaded on them. One goroutine uses it at a time.
type Mesh struct {
	*step.Compiled
	Options
	replicas [][]*unit // by replica, then by stage
	units    []*unit
	copies   *copier
	feeds    map[string]*feed
	late     *lateRead // made on first use
	// groups gives what adds up each stage's replicas on their devices, or none. The first call makes them.
	groups func() ([]device.Group, error)
}

// New plans a job's tensors on devices, of which the first Stages make the first replica. Load and Allocate follow.
func New(c *step.Compiled, set devices.Set, o Options) (*Mesh, error) {
	m := &Mesh{Compiled: c, Options: o, feeds: map[string]*feed{}, copies: &copier{}}
	m.groups = sync.OnceValues(m.link)
	var err error
	if m.copies.lane, err = newLane(set[0], "copies to "+set[0].Info().Name); err != nil {
		return nil, err
	}
	for i, d := range set {
		u := &unit{stage: i % c.Stages, state: &c.State, loaded: map[*program.Program]device.Executable{}}
		if u.lane, err = newLane(d, d.Info().Name); err != nil {
			return nil, err
		}
		if m.units = append(m.units, u); u.stage == c.Stages-1 {
			m.replicas = append(m.replicas, m.units[i+1-c.Stages:i+1])
		}
	}
	for _, u := range m.units {
		for _, routine := range m.routines() {
			u.reserve(routine[u.stage])
		}
	}
	return m, nil
}

func (m *Mesh) routines() (routines []step.Routine) {
	for _, phase := range m.Phases {
		routines = slices.AppendSeq(routines, maps.Values(phase.Routines))
	}
	if m.Update != nil {
		routines = append(routines, m.Update)
	}
	return routines
}

// Load chooses the kernels. It allocates no memory: Memory then tells what Allocate will take.
func (m *Mesh) Load() error {
	usages := m.Memory()
	for _, u := range m.units {
		u.scratchLimit = max(m.ScratchLimit(usages[u.stage]), 1) // the first replica's, so that all get the same kernels
		for _, routine := range m.routines() {
			if err := u.load(routine[u.stage]); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(m.Phases, func(p *step.Phase) bool { return p.AnySize }) {
			u.reserveForAnySize()
		}
	}
	return nil
}

// Devices describes the devices, in order.
func (m *Mesh) Devices() []device.Info {
	infos := make([]device.Info, len(m.units))
	for i, u := range m.units {
		infos[i] = u.device.Info()
	}
	return infos
}

// Implementations names the kernel that each instruction of a program got on the first replica.
func (m *Mesh) Implementations(p *program.Program) []string {
	for _, u := range m.replicas[0] {
		if executable := u.loaded[p]; executable != nil {
			return executable.Implementations()
		}
	}
	return nil
}

// Receiver takes a dataset's batches. The iterator that had it before must be closed.
func (m *Mesh) Receiver(dataset string) stages.Receiver {
	f := m.feeds[dataset]
	f.given = 0
	return f
}

// Wait blocks until all queued work is done.
func (m *Mesh) Wait() error {
	for _, u := range m.units {
		if err := u.settle(); err != nil {
			return err
		}
	}
	return nil
}

// Busy is how long the busiest device had worked at the last Wait.
func (m *Mesh) Busy() (most time.Duration) {
	for _, u := range m.units {
		most = max(most, u.busy)
	}
	return most
}

// Trace sends all later work of the devices to a tracer, or with nil to none.
func (m *Mesh) Trace(tracer Tracer) error {
	for _, u := range m.units {
		if err := u.trace(tracer); err != nil {
			return err
		}
	}
	m.copies.Lock()
	defer m.copies.Unlock()
	return m.copies.trace(tracer)
}
