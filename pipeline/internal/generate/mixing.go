package generate

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// firstMixer gives the layer of the first instruction in which one token's result depends on another token, or on its own
// place, or "" if there is none. The program has one text of the given length as its Input, and has not been optimized.
// The layers that use the cache are passed over, since they know their place.
func firstMixer(p *program.Program, length int, usesCache map[string]bool) string {
	needed := map[*program.Buffer]bool{p.Outputs[0].Buffer: true}
	var live []program.Instr
	for _, instr := range slices.Backward(p.Instrs) {
		if slices.ContainsFunc(instr.Out, func(v program.Value) bool { return needed[v.Buffer] }) {
			live = append(live, instr)
			for _, v := range instr.In {
				needed[v.Buffer] = true
			}
		}
	}
	r := rows{length: length, made: map[*program.Buffer]bool{}}
	for _, instr := range slices.Backward(live) {
		if !slices.ContainsFunc(instr.In, r.ofTokens) {
			continue
		}
		if !usesCache[instr.Layer] && !r.keptApart(instr) {
			return instr.Layer
		}
		for _, out := range instr.Out {
			r.made[out.Buffer] = true
		}
	}
	return ""
}

// rows follows the buffers that hold one row for each token, in order.
type rows struct {
	length int
	made   map[*program.Buffer]bool
}

func (r rows) ofTokens(v program.Value) bool { return v.Region == program.Input || r.made[v.Buffer] }

// axis gives the axis of a view that counts the rows, from the end as a negative number, or 0 if none does.
func (r rows) axis(shape tensor.Shape) int {
	if first := slices.IndexFunc(shape, func(n int) bool { return n != 1 }); first >= 0 && shape[first] == r.length {
		return first - len(shape)
	}
	return 0
}

// keptApart reports whether each row of an instruction's results is the same function of that row of its inputs.
func (r rows) keptApart(instr program.Instr) bool {
	x, y := instr.In[0], instr.Out[0]
	axis := r.axis(y.Shape)
	aligned := func(v program.Value) bool { return r.ofTokens(v) && r.axis(v.Shape) == axis }
	all := func(f func(program.Value) bool) bool {
		return !slices.ContainsFunc(instr.In, func(v program.Value) bool { return !f(v) })
	}
	if axis == 0 {
		return false
	}
	switch op := instr.Op.(type) {
	case program.Map:
		return all(func(v program.Value) bool {
			return aligned(v) || !r.ofTokens(v) && (len(v.Shape) < -axis || v.Shape[len(v.Shape)+axis] == 1)
		})
	case program.Reduce, program.Moments, program.Concat:
		return all(aligned)
	case program.Slice:
		return aligned(x) && op.Start[len(x.Shape)+axis] == 0
	case program.Permute:
		return op.Axes[len(y.Shape)+axis] == len(x.Shape)+r.axis(x.Shape)
	case program.LogSoftmax:
		return axis < -1
	case program.MatMul:
		return axis < -2 && all(aligned) || axis == -2 && aligned(x) && !op.TransposeA && !r.ofTokens(instr.In[1])
	case program.Gather:
		return !r.ofTokens(x) && r.axis(instr.In[1].Shape) == axis+1
	}
	return false
}
