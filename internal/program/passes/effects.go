package passes

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
)

// applyEffectsEarly moves each change to Discardable State up to where its inputs are ready. When gradients are summed
// over batches or replicas, each is then added and freed as soon as it has been made.
//
// Other effects stay at the end, so that a run can be abandoned without trace for as long as possible.
func applyEffectsEarly(p *program.Program, _ Options) {
	for i, effect := range p.Instrs {
		if slices.ContainsFunc(effect.Out, func(v program.Value) bool { return !v.Discardable }) {
			continue
		}
		moveUp(p.Instrs, i, lastBefore(p.Instrs, i, func(other program.Instr) bool {
			return overlap(other.Out, effect.In) || overlap(other.In, effect.Out) || overlap(other.Out, effect.Out)
		})+1)
	}
}

// lastBefore gives the position of the last instruction before i that matches, or -1.
func lastBefore(instrs []program.Instr, i int, matches func(program.Instr) bool) int {
	for at, instr := range slices.Backward(instrs[:i]) {
		if matches(instr) {
			return at
		}
	}
	return -1
}

// moveUp moves an instruction to an earlier position, and those in between one place on.
func moveUp(instrs []program.Instr, from, to int) {
	moved := instrs[from]
	copy(instrs[to+1:], instrs[to:from])
	instrs[to] = moved
}
