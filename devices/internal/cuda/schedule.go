package cuda

import (
	"fmt"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/device"
)

// stage is the own kernels that run between two calls of a library, and the second of those calls.
type stage struct {
	launches   []kernels.Launch
	bytesMoved int
	library    *step // nil in the last stage
	call       kernels.Call
}

// schedule gives all that a run queues. It depends on which of the libraries' plans are in use, so it needs mu.
func (e *executable) schedule(a addresses) (stages []stage) {
	var tasks []kernels.Task
	endStage := func(library *step, call kernels.Call) {
		s := stage{launches: e.gpu.merge(tasks), library: library, call: call}
		for _, t := range tasks {
			s.bytesMoved += t.BytesMoved()
		}
		stages, tasks = append(stages, s), nil
	}
	for i, s := range e.steps {
		call := e.call(s.instr, a)
		call.Scratch += uintptr(s.scratchAt)
		if s.delegation.usesLibrary() {
			endStage(&e.steps[i], call)
			if !s.delegation.product.routes[0].thenMap {
				continue
			}
			call = epilogueInPlace(call)
		}
		plan, _ := call.Plan() // Load has planned it already
		for _, t := range plan.Tasks {
			t.Instr = i
			tasks = append(tasks, t)
		}
	}
	endStage(nil, kernels.Call{})
	return stages
}

func (s stage) queue(on *stream) error {
	if err := on.launch(s.launches); err != nil || s.library == nil {
		return err
	}
	if err := s.library.delegation.product.routes[0].queueLibrary(on, s.call); err != nil {
		return fmt.Errorf("%v in %q: %w", s.library.instr.Op, s.library.instr.Layer, err)
	}
	return nil
}

// preview is the schedule as it would be now, wherever the program's memory lies.
func (e *executable) preview() []stage {
	e.gpu.mu.Lock()
	defer e.gpu.mu.Unlock()
	return e.schedule(apart)
}

func (e *executable) Cost() (cost device.Cost) {
	for _, s := range e.preview() {
		cost.Launches, cost.BytesMoved = cost.Launches+len(s.launches), cost.BytesMoved+s.bytesMoved
		if s.library != nil {
			cost.Launches++
		}
	}
	return cost
}

func (e *executable) Sources() map[string]string {
	sources := map[string]string{}
	for _, s := range e.preview() {
		for _, l := range s.launches {
			if l.Generated {
				sources[l.Kernel] = l.PTX
			}
		}
	}
	return sources
}
