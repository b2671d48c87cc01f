package executor

import (
	"bytes"
	"context"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/reference"
	"github.com/pipe/pipe/internal/tensor"
)

var (
	exact  = optest.Tolerance{}
	summed = optest.Tolerance{Limit: 2e-6, Floor: 1}
)

// TestOps checks random instances of each op against the reference at every level, and that the size of the team
// changes no bit. Products in float32 have such tests in their own packages.
func TestOps(t *testing.T) {
	teams := []*team.Team{team.New(1), team.New(3)}
	defer teams[1].Close()
	for name, makeTrial := range map[string]func(*draws) optest.Trial{
		"map": (*draws).mapping, "reduce": (*draws).reduction, "reduce in parts": (*draws).severalParts, "moments": (*draws).moments,
		"log softmax": (*draws).logSoftmax,
		"pool":        (*draws).pooling, "resize": (*draws).resizing,
		"slice": (*draws).slice, "concat": (*draws).concat, "permute": (*draws).permute, "iota": (*draws).iota, "lookup": (*draws).lookup,
		"random": (*draws).random, "update": (*draws).update, "sparse update": (*draws).sparseUpdate, "round": (*draws).round,
		"half moves": (*draws).halfMove, "half products": (*draws).halfProduct,
		"attention": (*draws).attention,
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			c := makeTrial(&draws{t, optest.Data{Key: random.Key(rapid.Uint64().Draw(t, "seed"))}})
			p, _ := c.Program()
			for _, level := range isa.Supported() {
				alone, together := run(t, c, teams[0], level), run(t, c, teams[1], level)
				if distance := c.Distance(alone); distance > c.Limit {
					t.Fatalf("%v: error %g in %+v: %v", level, distance, c.Op, p)
				}
				if !slices.EqualFunc(alone[:], together[:], bytes.Equal) {
					t.Fatalf("%v: the team's size changes %v", level, p)
				}
			}
		}))
	}
}

func run(t rapid.TB, c optest.Trial, workers *team.Team, level isa.Level) *[program.Regions][]byte {
	p, regions := c.Program()
	exe, err := Load(p, workers, level)
	if err == nil {
		err = exe.Run(context.Background(), regions, optest.Poisoned(exe.ScratchBytes()))
	}
	if err != nil {
		t.Fatal(err)
	}
	return regions
}

// draws makes random trials.
type draws struct {
	t *rapid.T
	optest.Data
}

func (d *draws) between(low, high int) int { return rapid.IntRange(low, high).Draw(d.t, "n") }
func (d *draws) coin() bool                { return d.between(0, 1) == 1 }

func oneOf[T any](d *draws, choices ...T) T { return choices[d.between(0, len(choices)-1)] }

// shape has axes around the sizes of vectors and blocks, and enough elements for several chunks.
func (d *draws) shape(rank int) tensor.Shape {
	shape, room := make(tensor.Shape, rank), 40000
	for i := range shape {
		shape[i] = min(oneOf(d, 1, 2, 3, 7, 15, 31, 63, 200, 1023, 2500, 17000)+d.between(0, 2), room)
		room /= shape[i]
	}
	return rapid.Permutation(shape).Draw(d.t, "shape")
}

func float32Trial(op program.Op, tolerance optest.Tolerance, out tensor.Shape, in ...tensor.Tensor) optest.Trial {
	return optest.Trial{Op: op, In: in, Out: optest.Blank(tensor.Float32, out...), Tolerance: tolerance}
}

func (d *draws) dtype() tensor.DType {
	if d.coin() {
		return tensor.DType(d.between(int(tensor.Bool), int(tensor.BFloat16)))
	}
	return tensor.Float32
}

// operands gives small whole numbers of any type, in shapes that broadcast to full.
func (d *draws) operands(full tensor.Shape) (in []tensor.Tensor) {
	for range d.between(1, 4) {
		shape := slices.Clone(full)
		for axis := range shape {
			shape[axis] = oneOf(d, shape[axis], shape[axis], 1)
		}
		shape = shape[oneOf(d, 0, 0, d.between(0, len(shape))):]
		in = append(in, d.Whole(-2, 3, shape...).As(d.dtype()))
	}
	return in
}

// formula gives small whole numbers from such operands, so that every result and every sum is exact.
func (d *draws) formula(inputs, depth int) program.Formula {
	if depth == 0 {
		return oneOf(d, optest.Input(d.between(0, inputs-1)), optest.Input(inputs-1), program.Constant(2))
	}
	code := oneOf(d, program.Add, program.Sub, program.Mul, program.ReLU, program.Max, program.Neg, program.Less, program.ReLUGrad, program.Where)
	args := make([]program.Formula, code.Arity())
	for i := range args {
		args[i] = d.formula(inputs, d.between(0, depth-1))
	}
	return optest.Call(code, args...)
}

func (d *draws) mapping() optest.Trial {
	shape := d.shape(d.between(0, 5))
	in, out := d.operands(shape), optest.Blank(d.dtype(), shape...)
	op := program.Map{Formula: d.formula(len(in), d.between(0, 3))}
	return optest.Trial{Op: op, In: in, Out: out, InPlace: in[0].Equal(out[0].Type) && d.coin()}
}

func (d *draws) reduction() optest.Trial {
	op := program.Reduce{Shape: d.shape(d.between(1, 4))}
	op.From = d.between(0, len(op.Shape)-1)
	op.To = d.between(op.From, len(op.Shape))
	outer, folded, inner := op.Split()
	in := oneOf(d, d.operands(op.Shape), []tensor.Tensor{d.Spoiled(folded, op.Shape...)}, []tensor.Tensor{d.Whole(-4, 5, op.Shape...)})
	op.Parts = []program.Part{{Fold: program.Fold(d.between(0, int(program.ArgMax))), Formula: d.formula(len(in), d.between(0, 2))}}
	return optest.Trial{Op: op, In: in, Out: optest.Blank(d.dtype(), outer*inner)}
}

func (d *draws) severalParts() optest.Trial {
	c := d.reduction()
	op := c.Op.(program.Reduce)
	op.Parts = nil
	for range d.between(2, 3) {
		op.Parts = append(op.Parts, program.Part{Fold: oneOf(d, program.Sum, program.Largest, program.Smallest), Formula: d.formula(len(c.In), d.between(0, 2))})
	}
	return optest.Of(op, nil, c.In...)
}

// moments are large, since the kernel takes no others.
func (d *draws) moments() optest.Trial {
	channels, mean := oneOf(d, 1, 3, 24, 96, 600, 1024), oneOf[float32](d, 0, 1, 1000)
	x := d.Uniform(mean-2, mean+3, 1, 1<<17/channels+d.between(1, 70), channels)
	if d.between(0, 7) == 0 {
		x = d.Uniform(mean-2, mean+3, x.Shape.With(0, 2)...)
	}
	c := optest.Of(program.Moments{From: 1, To: 2}, nil, x.As(oneOf(d, tensor.Float32, tensor.Float16)))
	if c.Tolerance = summed; mean > 1 {
		c.Limit = 1e-4 // The mean of a piece has four digits left below the deviation.
	}
	return c
}

func (d *draws) logSoftmax() optest.Trial {
	shape := d.shape(2)
	return float32Trial(program.LogSoftmax{}, summed, shape, oneOf(d, d.Uniform(-9, 9, shape...), d.Spoiled(2*shape[1], shape...)))
}

func (d *draws) image() tensor.Shape {
	return tensor.Shape{d.between(1, 3), d.between(1, 14), d.between(1, 14), oneOf(d, 1, 3, 8, 16, 32, 53)}
}

func (d *draws) pooling() optest.Trial {
	x, w := d.image(), program.CubicWindow(0, 1, 1, 1, 0)
	x = oneOf(d, x, x, slices.Delete(slices.Clone(x), 1, 2), slices.Insert(slices.Clone(x), 1, d.between(1, 6)))
	y, tiles := slices.Clone(x), d.coin()
	for axis := 5 - len(x); axis < 3; axis++ {
		at := axis + len(x) - 4
		w.Size[axis] = d.between(1, 4)
		if w.Stride[axis], w.Pad[axis] = w.Size[axis], d.between(0, w.Size[axis]-1); !tiles {
			w.Stride[axis] = d.between(1, 4)
		}
		touching := (x[at]-1+w.Pad[axis])/w.Stride[axis] + 1
		y[at] = max(touching-d.between(0, 2), 1)
	}
	return oneOf(d,
		float32Trial(program.Pool{Window: w}, exact, y, d.Spoiled(20, x...)),
		float32Trial(program.Pool{Window: w, Average: true}, summed, y, d.Signed(x...)),
		float32Trial(program.MaxPoolGrad{Window: w, ReLUGrad: d.coin()}, exact, x, d.Spoiled(2, x...), d.Spoiled(50, y...)),
		float32Trial(program.AvgPoolGrad{Window: w}, summed, x, d.Signed(y...)))
}

func (d *draws) resizing() optest.Trial {
	x := d.image()
	y := tensor.Shape{x[0], d.between(1, 20), d.between(1, 20), x[3]}
	return oneOf(d, float32Trial(program.Resize{}, summed, y, d.Signed(x...)), float32Trial(program.ResizeGrad{}, summed, x, d.Uniform(0, 1, y...)))
}

func (d *draws) slice() optest.Trial {
	in := d.shape(d.between(0, 4))
	op, out := program.Slice{Start: make([]int, len(in))}, slices.Clone(in)
	for axis, n := range in {
		if d.coin() {
			op.Start[axis], out[axis] = d.between(-3, n), d.between(1, n+1)
		}
	}
	return float32Trial(op, exact, out, d.Signed(in...))
}

func (d *draws) concat() optest.Trial {
	var in []tensor.Tensor
	op := program.Concat{Axis: d.between(0, 2)}
	out := tensor.Shape{d.between(1, 30), d.between(1, 10), d.between(1, 20)}.With(op.Axis, 0)
	for range d.between(1, 4) {
		in = append(in, d.Signed(out.With(op.Axis, d.between(1, 90))...))
		out[op.Axis] += in[len(in)-1].Shape[op.Axis]
	}
	return float32Trial(op, exact, out, in...)
}

func (d *draws) permute() optest.Trial {
	x := d.shape(d.between(0, 5))
	op := program.Permute{Axes: rapid.Permutation([]int{0, 1, 2, 3, 4}[:len(x)]).Draw(d.t, "axes")}
	return float32Trial(op, exact, op.Of(x), d.Signed(x...))
}

func (d *draws) iota() optest.Trial {
	return float32Trial(program.Iota{Axis: d.between(0, 2)}, exact, d.shape(3))
}

func (d *draws) lookup() optest.Trial {
	rows := d.shape(2)
	table := tensor.Shape{d.between(1, 1+40000/rows[1]), rows[1]}
	indices := d.Whole(-1, float32(table[0]+1), rows[0]).As(tensor.Int32)
	return oneOf(d,
		float32Trial(program.Gather{}, exact, rows, d.Signed(table...), indices),
		float32Trial(program.Scatter{}, exact, table, d.Whole(-9, 9, rows...), indices),
		optest.Of(program.Coalesce{Rows: table[0]}, nil, d.Whole(-9, 9, rows...), indices))
}

func (d *draws) random() optest.Trial {
	return float32Trial(program.Random{Key: d.Key}, exact, d.shape(2), d.Whole(0, 1e6).As(tensor.Int32), d.Whole(0, 99).As(tensor.Int32))
}

func (d *draws) update() optest.Trial {
	op := program.Update{Rule: program.Rule(d.between(0, int(program.RMSProp))), Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-7}
	n := d.shape(2).Size()
	in := []tensor.Tensor{d.Signed(n), d.Uniform(0, 0.1), d.Uniform(0, 2), d.Uniform(0, 0.1), d.Whole(0, 4)}
	state := []tensor.Tensor{d.Signed(n), d.Uniform(0, 1, n), d.Uniform(0.1, 1, n)}
	return optest.Trial{Op: op, In: in, Out: state[:1+op.Rule.Slots()], Tolerance: summed}
}

func (d *draws) sparseUpdate() optest.Trial {
	c := d.update()
	rows := d.shape(2)
	table := tensor.Shape{d.between(1, 1+40000/rows[1]), rows[1]}
	gradient := optest.Of(program.Coalesce{Rows: table[0]}, nil, d.Signed(rows...), d.Whole(-1, float32(table[0]+1), rows[0]).As(tensor.Int32))
	reference.Run(gradient.Op, gradient.In, gradient.Out)
	c.Op, c.In = program.SparseUpdate{Dense: c.Op.(program.Update)}, slices.Concat(gradient.Out[:1], c.In[1:], gradient.Out[1:])
	c.Out = []tensor.Tensor{d.Signed(table...), d.Uniform(0, 1, table...), d.Uniform(0.1, 1, table...)}[:len(c.Out)]
	return c
}
