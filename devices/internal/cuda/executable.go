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
	scratchUsed  int // where the scratch of the step that was added last ends
}

// step is an instruction with what carries it out.
type step struct {
	instr      program.Instr
	kernels    string // the names of the own kernels
	scratchAt  int    // where its scratch starts
	delegation delegation
}

// addresses are where a run's memory starts.
type addresses struct {
	regions [program.Regions]uintptr
	scratch uintptr
}

// apart stands in for addresses until a program is bound. The kernels depend only on which operands overlap.
var apart = addresses{[...]uintptr{1 << 44, 2 << 44, 3 << 44}, 4 << 44}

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
	call := e.call(instr, apart)
	own, err := call.Plan()
	if err != nil {
		return err
	}
	s := step{instr, names(own), e.placeScratch(instr, own.ScratchBytes), e.gpu.delegate(instr, call, spareArena)}
	e.steps = append(e.steps, s)
	e.scratchBytes = max(e.scratchBytes, e.scratchUsed, s.delegation.scratchBytes)
	for _, v := range slices.Concat(instr.In, instr.Out) {
		e.regionBytes[v.Region] = max(e.regionBytes[v.Region], v.Offset+v.Bytes())
	}
	return nil
}

// placeScratch gives neighbouring steps different parts of the scratch, if that takes little, so that they can share a launch.
func (e *executable) placeScratch(instr program.Instr, bytes int) (at int) {
	room := 2 << 20
	if e.scratchLimit > 0 {
		room = min(room, e.scratchLimit)
	}
	if instr.Op.Precision() != program.Product && e.scratchUsed+tensor.Align(bytes) <= room {
		at = e.scratchUsed
	}
	e.scratchUsed = at + tensor.Align(bytes)
	return at
}

func names(p kernels.Plan) string {
	list := make([]string, len(p.Tasks))
	for i, t := range p.Tasks {
		list[i] = t.Name()
	}
	return strings.Join(slices.Compact(list), "+")
}

func (e *executable) ScratchBytes() int { return e.scratchBytes }

// Implementations changes if a library's plan fails its check, in the first Run.
func (e *executable) Implementations() []string {
	e.gpu.mu.Lock()
	defer e.gpu.mu.Unlock()
	list := make([]string, len(e.steps))
	for i, s := range e.steps {
		list[i] = s.delegation.implementation("cuda " + s.kernels)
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
