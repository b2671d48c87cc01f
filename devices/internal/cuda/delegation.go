package cuda

import (
	"errors"

	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// mostWorkspace is all that a library gets where the program allows more.
const mostWorkspace = 256 << 20

// delegation hands the bare product of an instruction to a library. The zero value hands over nothing.
//
// The plan is checked before the program's first run and within its memory, so a check needs none beyond what was
// planned: operands in an arena that holds nothing yet stay where they are, and the others get a place in scratch.
// So do sums that are not of the output's type, in every run. The workspace follows those places.
type delegation struct {
	product         *product
	sums            tensor.DType // of the bare product
	places          [3]int       // of both factors and the sums, in scratch, or inPlace
	workspace, room int          // where it starts, and how large it may be
	scratchBytes    int
}

const inPlace = -1

func (d *gpu) delegate(instr program.Instr, call kernels.Call, spareArena bool) delegation {
	bare, epilogue := splitEpilogue(instr.Op)
	if bare == nil {
		return delegation{}
	}
	sums := instr.Out[0].DType
	if epilogue.Bias {
		sums = tensor.Float32 // so that the result is rounded once
	}
	g := layOut(instr, sums, spareArena)
	err := g.plan(d, call)
	if errors.Is(err, library.ErrNarrowOnly) && d.policy.TF32 {
		g = layOut(instr, instr.In[0].DType, spareArena)
		err = g.plan(d, call)
	}
	if err != nil && !errors.Is(err, library.ErrNarrowOnly) {
		d.warnOfFallback(instr, err)
	}
	return g
}

func layOut(instr program.Instr, sums tensor.DType, spareArena bool) delegation {
	g := delegation{sums: sums}
	place := func(v program.Value, dtype tensor.DType) int {
		if spareArena && v.Region == program.Arena && v.DType == dtype {
			return inPlace
		}
		start := g.workspace
		g.workspace += tensor.Align(v.Len * dtype.Size())
		return start
	}
	factors := instr.In[0].DType
	g.places = [3]int{place(instr.In[0], factors), place(instr.In[1], factors), place(instr.Out[0], sums)}
	return g
}

// plan leaves the product nil if no library takes it, or if the scratch limit leaves no room.
func (g *delegation) plan(d *gpu, call kernels.Call) (err error) {
	if g.room = mostWorkspace; call.ScratchLimit > 0 {
		g.room = min(g.room, call.ScratchLimit-g.workspace) / tensor.Alignment * tensor.Alignment
	}
	if g.room <= 0 {
		return nil
	}
	trial := g.trial(call)
	own, err := trial.Plan()
	if err != nil {
		return err
	}
	if g.product, err = d.planProduct(trial); g.product != nil {
		g.scratchBytes = g.workspace + tensor.Align(max(own.ScratchBytes, g.product.ScratchBytes()))
	}
	return err
}

func (g delegation) usesLibrary() bool { return g.product != nil && g.product.verdict != rejected }

// bare is the library's part of a call.
func (g delegation) bare(call kernels.Call) kernels.Call {
	op, _ := splitEpilogue(call.Op)
	out := call.Out[0]
	if out.DType != g.sums {
		out.DType, out.Address = g.sums, call.Scratch+uintptr(g.places[2])
	}
	return kernels.Call{
		Op: op, In: []kernels.Operand{call.In[0], call.In[1]}, Out: []kernels.Operand{out},
		Scratch: call.Scratch + uintptr(g.workspace), ScratchLimit: g.room,
	}
}

// trial is bare on operands that a check may overwrite.
func (g delegation) trial(call kernels.Call) kernels.Call {
	bare := g.bare(call)
	for i, operand := range []*kernels.Operand{&bare.In[0], &bare.In[1], &bare.Out[0]} {
		if g.places[i] != inPlace {
			operand.Address = call.Scratch + uintptr(g.places[i])
		}
	}
	return bare
}

func (g delegation) queueProduct(on *stream, call kernels.Call) error {
	bare := g.bare(call)
	if err := g.product.Queue(on, bare); err != nil {
		return err
	}
	if _, epilogue := splitEpilogue(call.Op); epilogue != (program.Steps{}) || g.sums != call.Out[0].DType {
		return on.Launch(call.Finish(epilogue, bare.Out[0]))
	}
	return nil
}

// startsEmpty reports whether the program reads nothing in the arena that it has not written.
func startsEmpty(p *program.Program) bool {
	written := map[*program.Buffer]bool{}
	for _, instr := range p.Instrs {
		for _, v := range instr.In {
			if v.Region == program.Arena && !written[v.Buffer] {
				return false
			}
		}
		for _, v := range instr.Out {
			written[v.Buffer] = true
		}
	}
	return true
}
