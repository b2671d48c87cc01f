package executor

import (
	"context"
	"errors"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// countdown is a context that ends after its Err has been asked a number of times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancellingLeavesStateWholeOrUntouched(t *testing.T) {
	p := &program.Program{}
	for i, region := range []program.Region{program.Arena, program.Arena, program.State, program.Arena, program.State} {
		out := program.Value{Buffer: &program.Buffer{Region: region, DType: tensor.Float32, Len: 1, Offset: 4 * i}}
		p.Instrs = append(p.Instrs, program.Instr{Op: program.Map{Formula: program.Constant(1)}, Out: []program.Value{out}})
	}
	exe, err := Load(p, team.New(1), isa.Best())
	if err != nil {
		t.Fatal(err)
	}
	for checks := range len(p.Instrs) {
		regions := [program.Regions][]byte{program.Arena: tensor.Alloc(20), program.State: tensor.Alloc(20)}
		err := exe.Run(&countdown{t.Context(), checks}, &regions, tensor.Alloc(exe.ScratchBytes()))
		state := tensor.View[float32](regions[program.State])
		wantErr, want := context.Canceled, float32(0)
		if checks > p.Commit() {
			wantErr, want = nil, 1
		}
		if !errors.Is(err, wantErr) || state[2] != want || state[4] != want {
			t.Errorf("cancelled after %d checks: got %v with state %v", checks, err, state)
		}
	}
}

func TestLoadRefusesOperandsThatItWouldMisread(t *testing.T) {
	floats, bytes := tensor.New(tensor.Float32, 2, 2), tensor.New(tensor.Uint8, 2, 2)
	for want, c := range map[string]optest.Trial{
		"input 0 is uint8, and must be float32": float32Trial(program.Transpose(2), exact, floats.Shape, bytes),
		"input 1 is float32, and must be int32": float32Trial(program.Gather{}, exact, tensor.Shape{2, 2, 2}, floats, floats),
		"the CPU has no kernel":                 float32Trial(program.MaxUnpool{Window: program.NewWindow(nil, nil, nil, nil)}, exact, tensor.Shape{1, 2, 2}, tensor.New(tensor.Uint8, 1, 2, 2), tensor.New(tensor.Float32, 1, 2, 2)),
		"operand 0 has shape [0]":               float32Trial(program.Map{Formula: program.Constant(1)}, exact, tensor.Shape{0}),
	} {
		p, _ := c.Program()
		if _, err := Load(p, team.New(1), isa.Best()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLongSumsAreAccurate(t *testing.T) {
	data := optest.Data{Key: random.Seed(1)}
	for _, shape := range []tensor.Shape{{1 << 20, 1}, {1 << 18, 3}, {700, 1100}} {
		op := program.Reduction(program.Sum, program.Identity(), shape, 0, 1)
		c := float32Trial(op, optest.Tolerance{Limit: 1e-6}, shape[1:], data.Uniform(0.1, 0.1001, shape...))
		for _, level := range isa.Supported() {
			if distance := c.Distance(run(t, c, team.New(1), level)); distance > c.Limit {
				t.Errorf("%v: the sum of %v is out by %g", level, shape, distance)
			}
		}
	}
}

// workloads are ops at the sizes of small networks.
func workloads() map[string]optest.Trial {
	d := optest.Data{Key: random.Seed(2)}
	x, y, z := optest.Input(0), optest.Input(1), optest.Input(2)
	formula := func(f program.Formula, out tensor.Shape, in ...tensor.Tensor) optest.Trial {
		return float32Trial(program.Map{Formula: f}, exact, out, in...)
	}
	fold := func(f program.Fold, outer, folded, inner int) optest.Trial {
		op := program.Reduction(f, x, tensor.Shape{outer, folded, inner}, 1, 2)
		return float32Trial(op, exact, tensor.Shape{outer, inner}, d.Signed(op.Shape...))
	}
	affine := optest.Call(program.Add, optest.Call(program.Mul, x, y), z)
	two := program.CubicWindow(2, 2, 2, 1, 0)
	image, pooled, pixels := d.Signed(4, 128, 128, 16), d.Signed(4, 64, 64, 16), d.Signed(65536, 2)
	one, weights := tensor.Of([]float32{1}), d.Uniform(0, 1, 784*512)
	halves, _ := float32Trial(program.Pool{Window: two}, exact, pooled.Shape, image).InHalf(tensor.Float16, false)
	attention, attentionGrad := d.Attention(program.Attention{Causal: true, Masked: true, Dropout: 0.1},
		program.AttentionSizes{Batch: 1, Queries: 140, Keys: 140, Heads: 2, KeyHeads: 1, HeadSize: 16})
	return map[string]optest.Trial{
		"attention":          attention,
		"attention gradient": attentionGrad,
		"pool float16":       halves,
		"round":              d.Rounding(tensor.Float16, 1<<20),
		"scalar":             formula(affine, nil, one, one, one),
		"channels":           formula(affine, image.Shape, image, d.Signed(16), d.Signed(16)),
		"per pixel":          formula(affine, pixels.Shape, pixels, d.Signed(65536, 1), one),
		"upsample":           formula(x, tensor.Shape{4, 64, 2, 64, 2, 16}, d.Signed(4, 64, 1, 64, 1, 16)),
		"lgamma":             formula(optest.Call(program.Lgamma, optest.Call(program.Tanh, x)), image.Shape, image),
		"sum all":            fold(program.Sum, 1, 1<<20, 1),
		"sum classes":        fold(program.Sum, 65536, 2, 1),
		"sum pixels":         fold(program.Sum, 1, 65536, 16),
		"sum batch":          fold(program.Sum, 1, 128, 512),
		"sum middle":         fold(program.Sum, 32768, 2, 16),
		"moments":            optest.Of(program.Moments{To: 3}, nil, image),
		"two sums":           optest.Of(program.Reduce{Shape: image.Shape, To: 3, Parts: []program.Part{{Formula: x}, {Formula: optest.Call(program.Mul, x, y)}}}, nil, image, d.Signed(image.Shape...)),
		"argmax":             fold(program.ArgMax, 65536, 2, 1),
		"softmax 2":          float32Trial(program.LogSoftmax{}, exact, pixels.Shape, pixels),
		"softmax 10":         float32Trial(program.LogSoftmax{}, exact, tensor.Shape{128, 10}, d.Signed(128, 10)),
		"softmax 1000":       float32Trial(program.LogSoftmax{}, exact, tensor.Shape{128, 1000}, d.Signed(128, 1000)),
		"pool":               float32Trial(program.Pool{Window: two}, exact, pooled.Shape, image),
		"pool gradient":      float32Trial(program.MaxPoolGrad{Window: two, ReLUGrad: true}, exact, image.Shape, image, pooled),
		"resize":             float32Trial(program.Resize{}, exact, image.Shape, pooled),
		"resize gradient":    float32Trial(program.ResizeGrad{}, exact, pooled.Shape, image),
		"concat":             float32Trial(program.Concat{Axis: 3}, exact, image.Shape.With(3, 32), image, image),
		"slice":              float32Trial(program.Slice{Start: []int{0, 0, 0, 8}}, exact, image.Shape.With(3, 8), image),
		"transpose":          float32Trial(program.Transpose(3), exact, tensor.Shape{3, 800, 400}, d.Signed(3, 400, 800)),
		"random":             float32Trial(program.Random{}, exact, image.Shape, one.As(tensor.Int32), one.As(tensor.Int32)),
		"adam": {
			Op: program.Update{Rule: program.Adam, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-7},
			In: []tensor.Tensor{weights, one, one, one, one}, Out: []tensor.Tensor{weights, weights, weights},
		},
	}
}

// prepare loads a trial for two threads, and gives a function that runs it.
func prepare(t testing.TB, c optest.Trial) func() {
	workers := team.New(2)
	t.Cleanup(workers.Close)
	p, regions := c.Program()
	exe, err := Load(p, workers, isa.Best())
	if err != nil {
		t.Fatal(err)
	}
	ctx, scratch := t.Context(), tensor.Alloc(exe.ScratchBytes())
	return func() {
		if err := exe.Run(ctx, regions, scratch); err != nil {
			t.Fatal(err)
		}
	}
}

func TestRunAllocatesNothing(t *testing.T) {
	for name, c := range workloads() {
		t.Run(name, func(t *testing.T) {
			if allocs := testing.AllocsPerRun(4, prepare(t, c)); allocs > 0 {
				t.Errorf("a run makes %v allocations", allocs)
			}
		})
	}
}

func BenchmarkOps(b *testing.B) {
	for name, c := range workloads() {
		b.Run(name, func(b *testing.B) {
			run := prepare(b, c)
			for b.Loop() {
				run()
			}
		})
	}
}
