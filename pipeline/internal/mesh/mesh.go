// Package mesh runs compiled training and inference steps on devices. It owns their memory and streams, and does the
// work of PyTorch's DistributedDataParallel, FSDP, DTensor and pipeline-parallel schedules: a mesh is a number of replicas
// of the model, each divided over a number of pipeline stages, each of those over a number of shards. The common case is
// one device.
package mesh

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/timeline"
	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Options describe how a mesh runs.
type Options struct {
	World       *devices.World
	Inputs      map[string]InputBuffers // by dataset
	Grouped     bool                    // the grouped schedule, in place of the interleaved one
	Preallocate bool                    // take all the memory that each device may use, and not just what the plan needs
	StepTime    time.Duration           // how long each batch occupies a mesh that has no model
}

// Mesh is devices with compiled programs loaded on them. One goroutine uses it at a time.
type Mesh struct {
	programs *step.Compiled
	settings step.Settings
	options  Options

	devices   []*meshDevice
	replicas  [][]*meshDevice // this rank's, by replica, and then as in a step.Routine
	copies    copyStream
	receivers map[string]*batchReceiver
	late      *lateRead // made on first use
	leading   bool      // see Lead
}

// New plans the programs' tensors on devices, which are given replica by replica. Load and Allocate must follow.
func New(programs *step.Compiled, set devices.Set, o Options) (*Mesh, error) {
	m := &Mesh{programs: programs, settings: programs.Job.Settings, options: o, receivers: map[string]*batchReceiver{}}
	var err error
	if m.copies.stream, err = newTimedStream(set[0].(device.Device), "copies to "+set[0].Info().Name); err != nil {
		return nil, err
	}
	for i, open := range set {
		position := i % len(programs.State.Regions)
		d := &meshDevice{
			device: open.(device.Device), state: &programs.State, region: programs.State.Regions[position], loaded: map[*program.Program]*executable{},
			position: position, stage: position / m.settings.Shards, shard: position % m.settings.Shards,
			replica: (o.World.Rank*len(set) + i) / len(programs.State.Regions),
		}
		if d.stream, err = newTimedStream(d.device, open.Info().Name); err != nil {
			return nil, err
		}
		for _, routine := range m.Routines() {
			d.reserve(routine[d.position])
		}
		m.devices = append(m.devices, d)
	}
	m.replicas = slices.Collect(slices.Chunk(m.devices, len(programs.State.Regions)))
	return m, nil
}

// direct reports whether the mesh is one device that needs no other, whose programs read a batch where it arrived.
func (m *Mesh) direct() bool { return len(m.devices) == 1 && !m.settings.Partitions() }

// Routines lists all that the mesh runs: each dataset's routines from the smallest batch up, and then the update.
func (m *Mesh) Routines() (routines []step.Routine) {
	for _, phase := range m.programs.Phases {
		for _, shape := range slices.SortedFunc(maps.Keys(phase.Routines), smallerFirst) {
			routines = append(routines, phase.Routines[shape])
		}
	}
	if m.programs.Update != nil {
		routines = append(routines, m.programs.Update)
	}
	return routines
}

func smallerFirst(a, b step.BatchShape) int { return cmp.Or(a.Size-b.Size, a.Length-b.Length) }

// Load chooses kernels whose scratch memory is within a limit. It allocates no memory: Memory then tells what Allocate will take.
func (m *Mesh) Load(scratchLimit func(device int) int) error {
	for _, d := range m.devices {
		// All the devices of a stage take the first one's limit, so that they get the same kernels for the same work.
		d.scratchLimit = max(scratchLimit(d.position-d.shard), 1)
		for _, routine := range m.Routines() {
			if err := d.load(routine[d.position]); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(m.programs.Phases, func(p *step.Phase) bool { return p.AnySize }) {
			d.reserveForAnySize()
		}
	}
	return nil
}

// Executable gives a program as the first replica has loaded it, or nil if it has no instructions.
func (m *Mesh) Executable(p *program.Program) device.Executable {
	for _, d := range m.replicas[0] {
		if executable := d.loaded[p]; executable != nil {
			return executable
		}
	}
	return nil
}

// Receiver takes a dataset's batches. The iterator that had it before must be closed.
func (m *Mesh) Receiver(dataset string) stages.Receiver {
	r := m.receivers[dataset]
	r.given = 0
	return r
}

// Wait blocks until all queued work is done.
func (m *Mesh) Wait() error {
	if len(m.devices) == 1 {
		return m.devices[0].stream.finish()
	}
	// A GPU may wait for ever in a collective with one that has failed, until it is closed. So the first error ends the wait.
	results := make(chan error, len(m.devices))
	for _, d := range m.devices {
		go func() { results <- d.stream.finish() }()
	}
	for range m.devices {
		if err := <-results; err != nil {
			return err
		}
	}
	return nil
}

// Busy is how long the busiest device had worked at the last Wait.
func (m *Mesh) Busy() (most time.Duration) {
	for _, d := range m.devices {
		most = max(most, d.stream.busy)
	}
	return most
}

// Trace records all later work of the devices, and with kernels each kernel too. With nil, it records no more.
func (m *Mesh) Trace(to *timeline.Recorder, kernels bool) error {
	for _, d := range m.devices {
		if err := d.stream.trace(to, kernels); err != nil {
			return err
		}
	}
	return m.copies.do(func(s *timedStream) error { return s.trace(to, false) })
}
