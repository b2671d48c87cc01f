// Package mesh runs compiled steps on devices: on one, or on replicas of a pipeline of stages.
package mesh

import (
	"time"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Options describe how a mesh runs.
type Options struct {
	Demands  map[string]Demand // by dataset
	Grouped  bool              // the grouped schedule, in place of the interleaved one
	WholeCap bool              // take all of each device's memory, and not just what the plan needs
	StepTime time.Duration     // how long each batch holds a mesh that has no model
}

// Mesh is devices with a compiled job loaded on them. One goroutine uses it at a time.
type Mesh struct {
	*step.Compiled
	Options
	replicas [][]*unit // by replica, then by stage
	units    []*unit
	copies   *copier
	feeds    map[string]*feed
}

// New loads a job's programs on devices, of which the first Stages make the first replica. It allocates no memory:
// Memory tells what Allocate will take.
func New(c *step.Compiled, devices []device.Device, o Options) (*Mesh, error) {
	m := &Mesh{Compiled: c, Options: o, feeds: map[string]*feed{}, copies: &copier{}}
	var err error
	if m.copies.lane, err = newLane(devices[0], "copies to "+devices[0].Info().Name); err != nil {
		return nil, err
	}
	for i, d := range devices {
		u := &unit{stage: i % c.Stages, state: &c.State, loaded: map[*program.Program]device.Executable{}}
		if u.lane, err = newLane(d, d.Info().Name); err != nil {
			return nil, err
		}
		if m.units = append(m.units, u); u.stage == c.Stages-1 {
			m.replicas = append(m.replicas, m.units[i+1-c.Stages:i+1])
		}
	}
	routines := []step.Routine{c.Update}
	for _, phase := range c.Phases {
		for _, size := range phase.Sizes {
			routines = append(routines, phase.Routines[size])
		}
	}
	for _, routine := range routines {
		if err := m.load(routine); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func (m *Mesh) load(routine step.Routine) error {
	for _, u := range m.units {
		if routine != nil {
			if err := u.load(routine[u.stage]); err != nil {
				return err
			}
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
