package bf16

import (
	"bytes"
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/kernel/vec"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// draws makes random trials.
type draws struct {
	t *rapid.T
	optest.Data
}

func newDraws(t *rapid.T) *draws {
	return &draws{t, optest.Data{Key: random.Key(rapid.Uint64().Draw(t, "seed"))}}
}

func (d *draws) between(low, high int) int { return rapid.IntRange(low, high).Draw(d.t, "n") }
func (d *draws) coin() bool                { return d.between(0, 1) == 1 }

func oneOf[T any](d *draws, choices ...T) T { return choices[d.between(0, len(choices)-1)] }

// product gives op an epilogue if it can have one, and all operands but the factors either type.
func (d *draws) product(op program.Op, a, b, out tensor.Shape) optest.Trial {
	var steps program.Steps
	if _, ok := program.EpilogueOf(op); ok && d.coin() {
		steps = program.Steps{Bias: d.coin(), ReLU: d.coin(), ReLUGrad: d.coin()}
	}
	in := []tensor.Tensor{d.Signed(a...), d.Signed(b...)}
	if steps.Bias {
		in = append(in, d.Signed(out.Last()))
	}
	if steps.ReLUGrad {
		in = append(in, d.Signed(out...))
	}
	c := optest.Of(program.WithEpilogue(op, steps.Epilogue()), out, in...)
	c.Tolerance = optest.Tolerance{Limit: 1e-4, Floor: 1}
	c, _ = c.InHalf(tensor.BFloat16, d.coin())
	for i := 2; i < len(in); i++ {
		c.In[i] = in[i].As(oneOf(d, tensor.Float32, tensor.BFloat16))
	}
	return c
}

func (d *draws) matMul() optest.Trial {
	var sizes []int
	for room := 1 << 19; len(sizes) < 3; room /= sizes[len(sizes)-1] { // around a tile, a panel, a block and a part
		sizes = append(sizes, min(oneOf(d, 1, 14, 40, 62, 238, 254, 520, 2*minPartDepth)+d.between(0, 5), room))
	}
	sizes = rapid.Permutation(sizes).Draw(d.t, "sizes")
	op, m, k, n := program.MatMul{TransposeA: d.coin(), TransposeB: d.coin()}, sizes[0], sizes[1], sizes[2]
	a, b, out := tensor.Shape{m, k}, tensor.Shape{k, n}, tensor.Shape{m, n}
	if op.TransposeA {
		slices.Reverse(a)
	}
	if op.TransposeB {
		slices.Reverse(b)
	}
	batch := oneOf(d, tensor.Shape{1}, tensor.Shape{2}, tensor.Shape{1, 3})
	for _, factor := range []*tensor.Shape{&a, &b} {
		if d.coin() {
			*factor, out = slices.Concat(batch, *factor), slices.Concat(batch, tensor.Shape{m, n})
		}
	}
	return d.product(op, a, b, out)
}

func (d *draws) convolution() optest.Trial {
	op, axes := program.Convolution{Window: program.NewWindow(nil, nil, nil, nil), Groups: 1}, d.between(1, 3)
	x := tensor.Shape{d.between(1, 3)}
	y := slices.Clone(x)
	for axis := 3 - axes; axis < 3; axis++ {
		op.Size[axis], op.Stride[axis], op.Dilation[axis] = d.between(1, 6-axes), d.between(1, 4), oneOf(d, 1, 1, 2, 3)
		op.Pad[axis] = d.between(-1, op.Size[axis]-1)
		size := []int{0, oneOf(d, 9, 1100), 16, 7}[axes] - d.between(0, 4)
		fitting := (size+2*op.Pad[axis]-(op.Size[axis]-1)*op.Dilation[axis]-1)/op.Stride[axis] + 1
		x, y = append(x, size), append(y, max(fitting+d.between(-1, 1), 1))
	}
	channels := rapid.Permutation([]int{oneOf(d, 1, 3, 8), oneOf(d, 2, 17, 67)}).Draw(d.t, "channels")
	x, y = append(x, channels[0]), append(y, channels[1])
	if _, ok := windows(op, x, y); !ok {
		d.t.Skip("mostly padding")
	}
	switch weights := op.KernelShape(x, y); d.between(0, 2) {
	case 0:
		return d.product(program.ConvInputGrad{Convolution: op}, y, weights, x)
	case 1:
		return d.product(program.ConvKernelGrad{Convolution: op}, x, y, weights)
	default:
		return d.product(program.Conv{Convolution: op}, x, weights, y)
	}
}

// loaded is a planned trial with its memory.
type loaded struct {
	plan    kernel.Plan
	call    kernel.Call
	regions *[program.Regions][]byte
}

// load gives nil if the routines decline.
func load(r *Routines, c optest.Trial, workers *team.Team) *loaded {
	p, regions := c.Program()
	instr := p.Instrs[0]
	plan, ok := r.Plan(kernel.Machine{Kernels: vec.For(isa.Best()), Threads: workers.Size()}, c.ScratchLimit, instr)
	if !ok {
		return nil
	}
	call := kernel.Call{Team: workers, Out: [][]byte{instr.Out[0].In(regions).Data}}
	call.Scratch = slices.Clip(tensor.View[float32](optest.Poisoned(4 * plan.ScratchLen)))
	for _, v := range instr.In {
		call.In = append(call.In, slices.Clip(v.In(regions).Data))
	}
	return &loaded{plan, call, regions}
}

func (l *loaded) run() *[program.Regions][]byte {
	l.plan.Run(&l.call)
	return l.regions
}

// checkProducts holds r against the reference, and against the bits of the portable routines on one thread with no limit.
func checkProducts(t *testing.T, r *Routines) {
	workers := team.New(3)
	defer workers.Close()
	for name, makeTrial := range map[string]func(*draws) optest.Trial{"matmul": (*draws).matMul, "convolution": (*draws).convolution} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			d := newDraws(t)
			c := makeTrial(d)
			alone := load(Portable(), c, team.New(1))
			c.ScratchLimit = 4 * alone.plan.ScratchLen * d.between(0, 2)
			together := load(r, c, workers)
			if c.ScratchLimit > 0 && 4*together.plan.ScratchLen > c.ScratchLimit {
				t.Fatalf("%d float32s of scratch exceed %d bytes", together.plan.ScratchLen, c.ScratchLimit)
			}
			if !slices.EqualFunc(alone.run()[:], together.run()[:], bytes.Equal) {
				t.Fatalf("the bits of %+v differ", c.Op)
			}
			if distance := c.Distance(together.regions); distance > c.Limit {
				t.Fatalf("error %g in %+v", distance, c.Op)
			}
		}))
	}
}

func TestPortableProducts(t *testing.T) { checkProducts(t, Portable()) }
func TestNativeProducts(t *testing.T)   { checkProducts(t, native(t)) }

func inHalf(dtype tensor.DType, op program.Op, out tensor.Shape, in ...tensor.Shape) optest.Trial {
	var operands []tensor.Tensor
	for _, shape := range in {
		operands = append(operands, tensor.New(tensor.Float32, shape...))
	}
	c, _ := optest.Of(op, out, operands...).InHalf(dtype, false)
	return c
}

func TestDeclines(t *testing.T) {
	workers := team.New(3)
	defer workers.Close()
	square, image := tensor.Shape{200, 200}, tensor.Shape{1, 2, 2, 4}
	tight := inHalf(tensor.BFloat16, program.MatMul{}, square, square, square)
	tight.ScratchLimit = 4*load(Portable(), tight, team.New(1)).plan.ScratchLen - 1
	tanh := program.MatMul{Epilogue: program.Epilogue(optest.Call(program.Tanh, optest.Input(0)))}
	conv := func(size, groups int) optest.Trial {
		c := program.Convolution{Window: program.CubicWindow(2, size, 1, 1, size/2), Groups: groups}
		return inHalf(tensor.BFloat16, program.Conv{Convolution: c}, image, image, c.KernelShape(image, image))
	}
	for name, c := range map[string]optest.Trial{
		"too little scratch": tight,
		"float16":            inHalf(tensor.Float16, program.MatMul{}, square, square, square),
		"another epilogue":   inHalf(tensor.BFloat16, tanh, square, square, square),
		"another op":         inHalf(tensor.BFloat16, program.Concat{}, square.With(0, 400), square, square),
		"groups":             conv(1, 2),
		"mostly padding":     conv(3, 1),
	} {
		if load(Portable(), c, workers) != nil {
			t.Errorf("%s: got a plan", name)
		}
	}
}

func TestRunAllocatesNothing(t *testing.T) {
	workers := team.New(2)
	defer workers.Close()
	const depth = 2*minPartDepth + 1
	op, out := program.MatMul{TransposeB: true, Epilogue: program.Steps{Bias: true, ReLUGrad: true}.Epilogue()}, tensor.Shape{7, 19}
	c := inHalf(tensor.BFloat16, op, out, tensor.Shape{7, depth}, tensor.Shape{19, depth}, out[1:], out)
	l := load(cmp.Or(Native(), Portable()), c, workers)
	if allocs := testing.AllocsPerRun(2, func() { l.run() }); allocs > 0 {
		t.Errorf("a run makes %v allocations", allocs)
	}
}
