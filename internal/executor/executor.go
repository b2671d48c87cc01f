// Package executor runs programs on the CPU, over memory that its caller provides.
package executor

import (
	"context"
	"fmt"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Executable is a program with a kernel planned for each instruction. One goroutine runs it at a time.
type Executable struct {
	name       string
	steps      []step
	commit     int
	needs      [program.Regions]int // bytes
	scratchLen int
	bytesMoved int
	call       kernel.Call
}

type step struct {
	kernel.Plan
	in, out []place
}

// place is where an operand lies.
type place struct {
	region   program.Region
	from, to int
}

// Load plans p for a team, with kernels of a level that the processor supports. It takes no memory for tensors.
// The results of a run are the same bits whatever the team's size.
func Load(p *program.Program, t *team.Team, level isa.Level) (*Executable, error) {
	if level > isa.Best() {
		return nil, fmt.Errorf("this processor cannot run %v kernels; its best are %v", level, isa.Best())
	}
	e := &Executable{name: p.Name, commit: p.Commit(), call: kernel.Call{Team: t}}
	m := machine{kernel.Machine{Kernels: vec.For(level), Threads: t.Size()}, level, p.ScratchLimit}
	var operands int
	for i, instr := range p.Instrs {
		plan, err := m.choose(instr)
		if err != nil {
			return nil, fmt.Errorf("program %q, instruction %d (%v): %w", p.Name, i, instr.Op, err)
		}
		e.steps = append(e.steps, step{plan, e.locate(instr.In), e.locate(instr.Out)})
		e.scratchLen = max(e.scratchLen, plan.ScratchLen)
		if instr.Op.Precision() != program.Product {
			e.bytesMoved += instr.Bytes()
		}
		operands = max(operands, len(instr.In), len(instr.Out))
	}
	e.call.In, e.call.Out = make([][]byte, operands), make([][]byte, operands)
	return e, nil
}

func (e *Executable) locate(values []program.Value) []place {
	places := make([]place, len(values))
	for i, v := range values {
		places[i] = place{v.Region, v.Offset, v.Offset + v.Bytes()}
		e.needs[v.Region] = max(e.needs[v.Region], places[i].to)
	}
	return places
}

// ScratchBytes is the working memory that Run needs. It is fastest on a cache line, as tensor.Alloc gives.
func (e *Executable) ScratchBytes() int { return e.scratchLen * tensor.Float32.Size() }

// Cost gives the number of kernels in a run, and the bytes that those which are not products read and write.
func (e *Executable) Cost() (kernels, bytesMoved int) { return len(e.steps), e.bytesMoved }

// Implementations names the kernel of each instruction.
func (e *Executable) Implementations() []string {
	names := make([]string, len(e.steps))
	for i, s := range e.steps {
		names[i] = s.Name
	}
	return names
}

// Run runs the program, and allocates nothing. If ctx ends before the program's Commit, Run stops with ctx's error.
func (e *Executable) Run(ctx context.Context, regions *[program.Regions][]byte, scratch []byte) error {
	return e.RunObserved(ctx, regions, scratch, nil)
}

// RunObserved is Run that calls after, unless it is nil, each time that an instruction has ended.
func (e *Executable) RunObserved(ctx context.Context, regions *[program.Regions][]byte, scratch []byte, after func()) error {
	if err := e.checkSizes(regions, scratch); err != nil {
		return err
	}
	c := &e.call
	for i := range e.steps {
		if i <= e.commit && ctx.Err() != nil {
			return ctx.Err()
		}
		s := &e.steps[i]
		c.In, c.Out, c.Scratch = find(c.In, s.in, regions), find(c.Out, s.out, regions), tensor.View[float32](scratch)
		s.Run(c)
		if after != nil {
			after()
		}
	}
	return nil
}

func (e *Executable) checkSizes(regions *[program.Regions][]byte, scratch []byte) error {
	for region, need := range e.needs {
		if have := len(regions[region]); have < need {
			return fmt.Errorf("program %q needs %d bytes in region %d, which has %d", e.name, need, region, have)
		}
	}
	if len(scratch) < e.ScratchBytes() {
		return fmt.Errorf("program %q needs %d bytes of scratch, and was given %d", e.name, e.ScratchBytes(), len(scratch))
	}
	return nil
}

// find gives the bytes at each place, in the memory of reuse.
func find(reuse [][]byte, places []place, regions *[program.Regions][]byte) [][]byte {
	found := reuse[:len(places)]
	for i, p := range places {
		found[i] = regions[p.region][p.from:p.to:p.to]
	}
	return found
}
