// Package passes is the optimizer of the compiler. It rewrites a program to do the same work faster and in less memory,
// as torch.compile does: it fuses ops, stores activations in half precision, recomputes them, and plans their memory.
package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Options steer Optimize.
type Options struct {
	Target program.Target
	// Plain leaves out the optional passes, which gives a reference for them.
	Plain bool
	// Without names one optional pass to leave out.
	Without string
	// Half, if set, is the type in which the model's activations and their gradients are stored.
	Half tensor.DType
	// StochasticRounding, if set, rounds them at random.
	StochasticRounding *StochasticRounding
	// Recompute computes activations again in the backward pass, where that needs less memory than keeping them.
	Recompute bool
	// After, if set, is called after each pass. Tests verify the program there.
	After func(pass string, p *program.Program)
}

type pass struct {
	name     string
	run      func(*program.Program, Options)
	optional bool
}

var passes = []pass{
	{name: "drop dead ops", run: dropDead},
	{name: "decompose", run: decompose},
	{name: "multiply pointwise convolutions", run: multiplyPointwise, optional: true},
	{name: "merge repeats", run: mergeRepeats, optional: true},
	{name: "fold transposes", run: foldTransposes, optional: true},
	{name: "fuse epilogues", run: fuseEpilogues, optional: true},
	{name: "keep the argmax of pools", run: keepArgmax, optional: true},
	{name: "fuse elementwise", run: fuseElementwise, optional: true},
	{name: "merge reductions", run: mergeReductions, optional: true},
	{name: "keep gradients sparse", run: keepGradientsSparse, optional: true},
	{name: "save memory traffic", run: saveTraffic, optional: true},
	{name: "store in half precision", run: storeInHalf},
	{name: "suit the libraries", run: suitLibraries},
	{name: "convert once", run: convertOnce, optional: true},
	{name: "recompute", run: recompute},
	{name: "crop early", run: cropEarly, optional: true},
	{name: "apply effects early", run: applyEffectsEarly, optional: true},
	{name: "plan memory", run: planMemory}, // last: every pass above changes lifetimes
}

// Optimize rewrites p to do the same with less work, and gives each temporary its place in the arena.
// It needs the instructions that change State to come last, as they do in a graph that has just been lowered.
func Optimize(p *program.Program, o Options) {
	for _, pass := range passes {
		if pass.optional && (o.Plain || pass.name == o.Without) {
			continue
		}
		if pass.run(p, o); o.After != nil {
			o.After(pass.name, p)
		}
	}
}

func dropDead(p *program.Program, _ Options) {
	needed := make(map[*program.Buffer]bool, len(p.Instrs))
	need := func(values []program.Value) {
		for _, v := range values {
			needed[v.Buffer] = true
		}
	}
	need(p.Outputs)
	kept := make([]program.Instr, 0, len(p.Instrs))
	for _, instr := range slices.Backward(p.Instrs) {
		if isEffect(instr) || slices.ContainsFunc(instr.Out, func(v program.Value) bool { return needed[v.Buffer] }) {
			need(instr.In)
			kept = append(kept, instr)
		}
	}
	slices.Reverse(kept)
	p.Instrs = kept
}
