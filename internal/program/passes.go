package program

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// Options steer Optimize.
type Options struct {
	// Plain leaves out the optional passes, which gives a reference for them.
	Plain bool
	// Narrow, if set, is the type in which the model's activations and their gradients are stored.
	Narrow tensor.DType
	// Dice, if set, rounds them at random.
	Dice *Dice
	// Recompute computes activations again in the backward pass, where that needs less memory than keeping them.
	Recompute bool
}

type pass struct {
	name     string
	run      func(*Program, Options)
	optional bool
}

var passes = []pass{
	{name: "drop dead ops", run: dropDead},
	{name: "merge repeats", run: mergeRepeats, optional: true},
	{name: "fold transposes", run: foldTransposes, optional: true},
	{name: "fuse epilogues", run: fuseEpilogues, optional: true},
	{name: "fuse elementwise", run: fuseElementwise, optional: true},
	{name: "narrow", run: narrow},
	{name: "recompute", run: recompute},
	{name: "crop early", run: cropEarly, optional: true},
	{name: "plan memory", run: planMemory}, // last: every pass above changes lifetimes
}

// Optimize rewrites p to do the same with less work, and gives each temporary its place in the arena.
// In p, one instruction writes each temporary, and those that change State come last.
func Optimize(p *Program, o Options) {
	for _, pass := range passes {
		if !pass.optional || !o.Plain {
			pass.run(p, o)
		}
	}
}

// temporary reports whether an instruction does nothing but make one value in the arena.
func (in *Instr) temporary() bool { return in.Out[0].Region == Arena }

// reads reports whether b is among the instruction's inputs.
func (in *Instr) reads(b *Buffer) bool { return holds(in.In, b) }

func holds(values []Value, b *Buffer) bool {
	return slices.ContainsFunc(values, func(v Value) bool { return v.Buffer == b })
}

// readers lists the instructions after position i that read its result. Unless private, the host reads it too.
func (p *Program) readers(i int) (positions []int, private bool) {
	result := p.Instrs[i].Out[0].Buffer
	for j := i + 1; j < len(p.Instrs); j++ {
		if p.Instrs[j].reads(result) {
			positions = append(positions, j)
		}
	}
	return positions, result.Region == Arena && !holds(p.Outputs, result)
}

// canSink reports whether instruction i would give the same result, on the same device, at position j.
func (p *Program) canSink(i, j int) bool {
	moved := &p.Instrs[i]
	if len(moved.In) > 0 && moved.Stage != p.Instrs[j].Stage {
		return false
	}
	for _, between := range p.Instrs[i+1 : j] {
		if slices.ContainsFunc(between.Out, func(out Value) bool { return moved.reads(out.Buffer) }) {
			return false
		}
	}
	return true
}

func dropDead(p *Program, _ Options) {
	needed := map[*Buffer]bool{}
	need := func(values []Value) {
		for _, v := range values {
			needed[v.Buffer] = true
		}
	}
	need(p.Outputs)
	var kept []Instr
	for _, instr := range slices.Backward(p.Instrs) {
		if !instr.temporary() || needed[instr.Out[0].Buffer] {
			need(instr.In)
			kept = append(kept, instr)
		}
	}
	slices.Reverse(kept)
	p.Instrs = kept
}
