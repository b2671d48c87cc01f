package cuda

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

type executable struct {
	gpu          *gpu
	name         string
	steps        []step
	scratchLimit int
	regionBytes  [program.Regions]int
	scratchBytes int
}

// step is an instruction with what carries it out.
type step struct {
	program.Instr
	kernels string // the names of the own kernels
	delegation
}

// addresses are where a run's memory starts.
type addresses struct {
	regions [program.Regions]uintptr
	scratch uintptr
}

func (e *executable) call(instr program.Instr, a addresses) kernels.Call {
	operands := func(values []program.Value) []kernels.Operand {
		list := make([]kernels.Operand, len(values))
		for i, v := range values {
			list[i] = kernels.Operand{Type: v.Type(), Address: a.regions[v.Region] + uintptr(v.Offset)}
		}
		return list
	}
	return kernels.Call{Op: instr.Op, In: operands(instr.In), Out: operands(instr.Out), Scratch: a.scratch, ScratchLimit: e.scratchLimit}
}

func (d *gpu) Load(p *program.Program) (device.Executable, error) {
	e := &executable{gpu: d, name: p.Name, scratchLimit: p.ScratchLimit}
	spareArena := startsEmpty(p)
	err := d.change(func() error {
		for _, instr := range p.Instrs {
			if err := e.add(instr, spareArena); err != nil {
				return fmt.Errorf("%v in %q: %w", instr.Op, instr.Layer, err)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return e, nil
}

func (e *executable) add(instr program.Instr, spareArena bool) error {
	call := e.call(instr, addresses{})
	own, err := call.Plan()
	if err != nil {
		return err
	}
	s := step{instr, names(own), e.gpu.delegate(instr, call, spareArena)}
	e.steps = append(e.steps, s)
	e.scratchBytes = max(e.scratchBytes, tensor.Align(own.ScratchBytes), s.scratchBytes)
	for _, v := range slices.Concat(instr.In, instr.Out) {
		e.regionBytes[v.Region] = max(e.regionBytes[v.Region], v.Offset+v.Bytes())
	}
	return nil
}

func names(p kernels.Plan) string {
	list := make([]string, len(p.Launches))
	for i, l := range p.Launches {
		list[i] = l.Kernel
	}
	return strings.Join(slices.Compact(list), "+")
}

func (e *executable) ScratchBytes() int { return e.scratchBytes }

func (e *executable) Cost() (cost device.Cost) {
	for _, s := range e.steps {
		if cost.Launches++; s.Op.Precision() != program.Product {
			cost.BytesMoved += s.Bytes()
		}
	}
	return cost
}

func (e *executable) Sources() map[string]string { return nil }

// Implementations changes if a library's plan fails its check, in the first Run.
func (e *executable) Implementations() []string {
	e.gpu.mu.Lock()
	defer e.gpu.mu.Unlock()
	list := make([]string, len(e.steps))
	for i, s := range e.steps {
		list[i] = s.implementation("cuda " + s.kernels)
	}
	return list
}

func (e *executable) bind(b device.Bindings) (a addresses, err error) {
	aligned := func(span device.Span, size int) uintptr {
		address, spanErr := locate(span, size)
		if address%tensor.Alignment != 0 {
			spanErr = fmt.Errorf("a span starts at %d, which is no multiple of %d", span.Offset, tensor.Alignment)
		}
		err = cmp.Or(err, spanErr)
		return address
	}
	for region, span := range b.Regions {
		a.regions[region] = aligned(span, e.regionBytes[region])
	}
	a.scratch = aligned(b.Scratch, e.scratchBytes)
	return a, err
}

func (s step) queue(on *stream, call kernels.Call) error {
	if s.usesLibrary() {
		return s.queueProduct(on, call)
	}
	return on.launchOwn(call)
}

func (s *stream) launchOwn(call kernels.Call) error {
	plan, err := call.Plan()
	if err != nil {
		return err
	}
	return s.Launch(plan.Launches...)
}
