// Package optest sets one op up as a program, and measures how far a back end's result is from the reference.
package optest

import (
	"bytes"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

// Trial is an op with its operands.
type Trial struct {
	Op      program.Op
	In, Out []tensor.Tensor // Out holds what is there before the op runs
	InPlace bool            // the first output is the first input's buffer
	Tolerance
	ScratchLimit int
}

// Of is an exact trial whose results have the types that the op declares. Where it leaves their shape open, that is the
// one given.
func Of(op program.Op, shape tensor.Shape, in ...tensor.Tensor) Trial {
	types := make([]tensor.Type, len(in))
	for i, x := range in {
		types[i] = x.Type
	}
	results, err := program.Infer(op, types, tensor.Type{Shape: shape})
	if err != nil {
		panic(err)
	}
	t := Trial{Op: op, In: in}
	for _, result := range results {
		t.Out = append(t.Out, Blank(result.DType, result.Shape...)...)
	}
	return t
}

// Tolerance bounds |got - want| / max(|want|, floor). Infinities and NaN must always match.
type Tolerance struct {
	Limit float64
	// Floor is the size below which errors count as absolute. If 0, it is the size of the output's largest finite
	// value, which suits sums that may cancel.
	Floor float64
}

// Poison is a byte that makes NaN in every float type. It fills all memory that an op must not rely on.
const Poison = 0xff

// Program gives a program of the one op, and its memory. Each buffer is followed by a gap.
func (t Trial) Program() (*program.Program, *[program.Regions][]byte) {
	var regions [program.Regions][]byte
	place := func(region program.Region, x tensor.Tensor) program.Value {
		buffer := &program.Buffer{Region: region, DType: x.DType, Len: x.Shape.Size(), Offset: len(regions[region])}
		gap := Poisoned(tensor.Align(len(x.Data)+1) - len(x.Data))
		regions[region] = slices.Concat(regions[region], x.Data, gap)
		return program.Value{Buffer: buffer, Shape: x.Shape}
	}
	instr := program.Instr{Op: t.Op}
	for i, x := range t.In {
		region := program.Arena
		if i%2 == 1 {
			region = program.Input
		}
		instr.In = append(instr.In, place(region, x))
	}
	for _, x := range t.Out {
		instr.Out = append(instr.Out, place(program.State, x))
	}
	if t.InPlace {
		instr.Out[0] = instr.In[0]
	}
	p := &program.Program{Name: t.Op.String(), Instrs: []program.Instr{instr}}
	p.ArenaBytes, p.ScratchLimit = len(regions[program.Arena]), t.ScratchLimit
	return p, &regions
}

// Distance is the largest error in regions after the Program has run over them, to be held against Limit.
// It is infinite if anything but the outputs has changed.
func (t Trial) Distance(got *[program.Regions][]byte) float64 {
	p, want := t.Program()
	reference.RunProgram(p, want)
	var worst float64
	for _, out := range p.Instrs[0].Out {
		worst = max(worst, t.Between(out.In(got), out.In(want)))
		copy(out.In(want).Data, out.In(got).Data)
	}
	if !slices.EqualFunc(got[:], want[:], bytes.Equal) {
		return math.Inf(1)
	}
	return worst
}

// Between is the largest error in got.
func (t Tolerance) Between(got, want tensor.Tensor) (worst float64) {
	gots, wants, floor := float64s(got), float64s(want), t.Floor
	if floor == 0 {
		floor = math.SmallestNonzeroFloat32
		for _, w := range wants {
			if finite(w) {
				floor = max(floor, math.Abs(w))
			}
		}
	}
	for i, w := range wants {
		switch g := gots[i]; {
		case finite(g) && finite(w):
			worst = max(worst, math.Abs(g-w)/max(math.Abs(w), floor))
		case g != w && (!math.IsNaN(g) || !math.IsNaN(w)):
			return math.Inf(1)
		}
	}
	return worst
}

func float64s(t tensor.Tensor) []float64 { return tensor.View[float64](t.As(tensor.Float64).Data) }

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
