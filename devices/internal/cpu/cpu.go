// Package cpu is the device that runs programs on the host's own cores.
package cpu

import (
	"errors"
	"sync"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/executor"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
)

var errClosed = errors.New("the CPU device is closed")

type processor struct {
	heap
	level isa.Level

	running sync.Mutex // held while the team works
	team    *team.Team
	closed  bool
}

// Open starts a device with a team of threads. With 0, it has one for each core that the process may use.
// Several may be open at once, and they can read each other's memory.
func Open(threads int) device.Device { return open(threads, isa.Best()) }

func open(threads int, level isa.Level) *processor {
	if threads <= 0 {
		threads = cores.Count()
	}
	return &processor{level: level, team: team.New(threads)}
}

func (p *processor) Info() device.Info {
	model, memory := describeHost()
	var features []string
	for level := p.level; level > isa.Portable; level-- {
		features = append(features, level.String())
	}
	features = append(features, isa.Portable.String())
	return device.Info{Name: "cpu:0", Kind: "cpu", Model: model, Memory: memory, Features: features}
}

func (p *processor) Target() program.Target { return executor.Target() }

func (p *processor) Load(source *program.Program) (device.Executable, error) {
	exe, err := executor.Load(source, p.team, p.level)
	if err != nil {
		return nil, err
	}
	return &executable{exe, p, source.Instrs}, nil
}

type executable struct {
	*executor.Executable
	owner  *processor
	instrs []program.Instr
}

func (e *executable) Cost() device.Cost {
	kernels, bytes := e.Executable.Cost()
	return device.Cost{Launches: kernels, BytesMoved: bytes}
}

func (e *executable) Sources() map[string]string { return nil }

func (p *processor) NewStream() (device.Stream, error) { return stream{p}, nil }

func (p *processor) NewEvent() (device.Event, error) { return &event{}, nil }

func (p *processor) Close() error {
	p.running.Lock()
	defer p.running.Unlock()
	p.closed = true
	p.team.Close()
	return p.freeAll()
}
