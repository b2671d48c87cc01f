package passes_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/executor"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/tensor"
)

var (
	cpu = executor.Target()
	// gpu is like a card with NVIDIA's libraries, whose products take a bias and a ReLU. It decomposes attention.
	gpu = program.Target{MemoryBound: true, ConvLibrary: true, MatMulLibrary: true, ChannelMultiple: 8, Supports: func(instr *program.Instr) bool {
		steps, simple := instr.SimpleEpilogue()
		return simple && !steps.ReLUGrad && !strings.HasPrefix(instr.Op.String(), "attention")
	}}
	targets = []program.Target{{}, cpu, gpu}
)

// eachTangle checks random graphs, for each target in turn.
func eachTangle(t *testing.T, count, stages int, check func(*net, program.Target, func(passes.Options) *program.Program) error) {
	t.Parallel()
	for seed := range count {
		n := newNet(uint64(seed))
		n.accumulates = stages > 1 || seed%2 == 0
		if err := check(n, targets[seed%len(targets)], n.train(t, n.tangle(stages))); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

// The reference rounds each term of a formula to float32, as storing it would. So in float32 no pass may change a bit,
// once the same ops are decomposed.
func TestPassesChangeNoResult(t *testing.T) {
	eachTangle(t, 300, 1, func(n *net, target program.Target, compile func(passes.Options) *program.Program) error {
		want := n.run(compile(passes.Options{Plain: true, Target: program.Target{Supports: target.Supports}}))
		for _, recompute := range []bool{false, true} {
			if p := compile(passes.Options{Target: target, Recompute: recompute}); !slices.Equal(n.run(p), want) {
				return fmt.Errorf("the results differ, from\n%v", p)
			}
		}
		return nil
	})
}

func TestEachOptionalPassCanBeLeftOutAlone(t *testing.T) {
	all := func(compile func(passes.Options) *program.Program, o passes.Options) (names []string) {
		passes.Optimize(compile(passes.Options{Plain: true}), passes.Options{Plain: o.Plain, Without: o.Without, After: func(pass string, _ *program.Program) {
			names = append(names, pass)
		}})
		return names
	}
	eachTangle(t, 9, 1, func(n *net, target program.Target, compile func(passes.Options) *program.Program) error {
		want, needed := n.run(compile(passes.Options{Target: target})), all(compile, passes.Options{Plain: true})
		for _, pass := range all(compile, passes.Options{}) {
			o := passes.Options{Target: target, Without: pass}
			if slices.Contains(all(compile, o), pass) != slices.Contains(needed, pass) || !slices.Equal(n.run(compile(o)), want) {
				return fmt.Errorf("without %q it runs %q, and gives\n%v", pass, all(compile, o), compile(o))
			}
		}
		return nil
	})
}

func TestDecomposedActivationsMatchTheirOpcodes(t *testing.T) {
	for _, code := range []program.Opcode{program.GELU, program.SiLU} {
		n := newNet(0)
		compile := n.train(t, n.variable(200).Times(12).Apply(code))
		whole, parts := compile(passes.Options{Target: cpu}), compile(passes.Options{Target: gpu})
		wantInListing(t, whole, map[string]int{code.String() + "(": 1, code.String() + "_slope(": 1})
		wantInListing(t, parts, map[string]int{code.String(): 0})
		if d := distance(n.run(parts), n.run(whole)); !(d < 1e-6) {
			t.Errorf("the distance is %g, from\n%v", d, parts)
		}
	}
}

func TestALargeTableIsUpdatedFromTheRowsThatWereRead(t *testing.T) {
	n := newNet(0)
	table := n.variable(50, 4)
	y := table.Gather(n.Iota(6).Times(0.7).Apply(program.Floor).Times(9).Cast(tensor.Int32)) // some rows twice
	gradients, err := n.Gradients(y.Square().Total(), n.Scalar(1), []node{table})
	if err != nil {
		t.Fatal(err)
	}
	clipped := n.Scalar(1).Div(gradients[0].Square().Total())
	n.Effect(program.Update{Rule: program.Momentum, Beta1: 0.9}, []node{gradients[0], n.Scalar(0.1), clipped, n.Scalar(0.01), n.Scalar(1)},
		n.weights[0].value, n.declare(tensor.Float32, 50, 4))
	sparse, dense := n.Lower("test", y), n.Lower("test", y)
	passes.Optimize(sparse, passes.Options{Target: cpu})
	passes.Optimize(dense, passes.Options{Target: cpu, Without: "keep gradients sparse"})
	wantInListing(t, sparse, map[string]int{"= sparse_momentum(": 1, "= scatter(": 0})
	wantInListing(t, dense, map[string]int{"= momentum(": 1, "= scatter(": 1})
	if got, want := n.run(sparse), n.run(dense); !slices.Equal(got, want) {
		t.Errorf("the results differ, from\n%v", sparse)
	}
}

func TestAStridedShortcutIsAProductOfThePixelsThatItPicks(t *testing.T) {
	n := newNet(0)
	compile := n.train(t, n.variable(2, 5, 6, 3).Conv(n.variable(1, 1, 3, 4), square(1, 2, 0), 1, []int{3, 3}))
	p := compile(passes.Options{Target: cpu})
	wantInListing(t, p, map[string]int{"= matmul": 3, "= avg_pool(": 1, "= avg_pool_grad(": 1})
	if !slices.Equal(n.run(p), n.run(compile(passes.Options{Plain: true}))) {
		t.Errorf("the results differ, from\n%v", p)
	}
}

func TestABottleneckIsProductsWithTheirEpilogues(t *testing.T) {
	n := newNet(0)
	x := n.variable(2, 5, 5, 8)
	normed := x.Conv(n.variable(1, 1, 8, 8), square(1, 1, 0), 1, []int{5, 5}).Sub(n.variable(8)).Mul(n.variable(8))
	p := n.Lower("test", normed.Add(x).Apply(program.ReLU))
	passes.Optimize(p, passes.Options{Target: cpu})
	wantInListing(t, p, map[string]int{"= matmul+{relu(add(mul(sub($0, $1), $2), $3))}(": 1, "\n": 1})
}

func TestDecomposedAttentionMatchesItsDefinition(t *testing.T) {
	for flags := range 8 {
		n := newNet(uint64(flags))
		o := autodiff.AttentionOptions{Causal: flags&1 != 0, Dropout: float64(flags&2) / 8}
		o.Step, o.Place = n.Scalar(7).Cast(tensor.Int32), n.Scalar(2).Cast(tensor.Int32)
		if flags&4 != 0 { // It leaves out all keys of the first sample, and two of the second.
			o.Mask = n.Iota(14).Plus(-8).Apply(program.ReLU).Reshape(2, 7)
		}
		compile := n.train(t, autodiff.Attention(n.variable(2, 5, 6, 4).Times(9), n.variable(2, 7, 2, 4), n.variable(2, 7, 2, 4), o))
		whole, parts := compile(passes.Options{}), compile(passes.Options{Target: gpu})
		wantInListing(t, whole, map[string]int{"= attention": 2})
		wantInListing(t, parts, map[string]int{"= matmul(": 6}) // The gradient shares the scores.
		if d := distance(n.run(parts), n.run(whole)); !(d < 1e-6) {
			t.Errorf("the distance is %g, from\n%v", d, parts)
		}
	}
}

func TestAttentionNeedsMemoryInProportionToItsLength(t *testing.T) {
	planned := func(length, threads int) int {
		n := newNet(1)
		o := autodiff.AttentionOptions{Causal: true, Dropout: 0.1, Step: n.Scalar(7).Cast(tensor.Int32), Place: n.Scalar(2).Cast(tensor.Int32)}
		x := n.variable(1, length, 2, 8)
		p := n.train(t, autodiff.Attention(x, x, x, o))(passes.Options{Target: cpu})
		workers := team.New(threads)
		defer workers.Close()
		exe, err := executor.Load(p, workers, isa.Best())
		if err != nil {
			t.Fatal(err)
		}
		return p.ArenaBytes + exe.ScratchBytes()
	}
	for _, threads := range []int{1, 8} {
		if short, long := planned(1024, threads), planned(4096, threads); long > 4*short {
			t.Errorf("with %d threads, four times the length takes %d bytes in place of %d", threads, long, short)
		}
	}
}

func TestSplittingChangesNoResult(t *testing.T) {
	const stages = 3
	eachTangle(t, 120, stages, func(n *net, target program.Target, compile func(passes.Options) *program.Program) error {
		o := passes.Options{Target: target, Recompute: n.random.IntN(2) == 0, Half: []tensor.DType{tensor.Invalid, tensor.BFloat16}[n.random.IntN(2)]}
		if p := compile(o); !slices.Equal(n.run(p), n.runInStages(t, compile(o), stages)) {
			return fmt.Errorf("the results differ, from\n%v", p)
		}
		return nil
	})
}

// Rounding may flip a ReLU or a pool's choice, so a few graphs are far out. A wrong pass would put most of them out.
func TestHalfPrecisionStaysCloseToFloat32(t *testing.T) {
	var distances []float64
	eachTangle(t, 120, 1, func(n *net, target program.Target, compile func(passes.Options) *program.Program) error {
		o := passes.Options{Target: target, Half: tensor.Float16}
		if n.random.IntN(2) == 0 {
			step := n.declare(tensor.Int32)
			o.StochasticRounding = &passes.StochasticRounding{Step: step, Place: step}
		}
		want, got := n.run(compile(passes.Options{Plain: true})), n.run(compile(o))
		if distances = append(distances, distance(got, want)); math.IsNaN(distance(got, want)) {
			return fmt.Errorf("a result is NaN, from\n%v", compile(o))
		}
		if o.Recompute = true; !slices.Equal(n.run(compile(o)), got) {
			return fmt.Errorf("recomputing changes bits, in\n%v", compile(o))
		}
		return nil
	})
	slices.Sort(distances)
	if median, high := distances[len(distances)/2], distances[len(distances)*9/10]; !(median > 0 && median < 1e-3 && high < 1e-2) {
		t.Errorf("the median distance from float32 is %g, and the ninth decile %g", median, high)
	}
}

// distance is the L2 norm of the difference, relative to that of want.
func distance(got, want []float32) float64 {
	var difference, size float64
	for i, w := range want {
		difference, size = math.Hypot(difference, float64(got[i]-w)), math.Hypot(size, float64(w))
	}
	return difference / size
}

// The gradient of a maximum looks for it among the values, so both must be rounded alike.
func TestTheGradientOfAMaximumFindsItInHalfPrecision(t *testing.T) {
	for _, target := range targets {
		n := newNet(0)
		x := n.conv(n.variable(2, 4, 4, 8), 8).Mul(n.conv(n.variable(2, 4, 4, 8), 8))
		p := n.train(t, n.conv(x, 8).Add(x.Extreme(program.Largest, 1)))(passes.Options{Target: target, Half: tensor.BFloat16})
		if slices.ContainsFunc(n.run(p), func(v float32) bool { return math.IsNaN(float64(v)) }) {
			t.Errorf("a result is NaN, from\n%v", p)
		}
	}
}

func wantInListing(t *testing.T, p *program.Program, counts map[string]int) {
	t.Helper()
	for text, want := range counts {
		if got := strings.Count(p.String(), text); got != want {
			t.Errorf("%q stands %d times, and not %d, in\n%v", text, got, want, p)
		}
	}
}

func TestADenseLayerIsOneProductEachWay(t *testing.T) {
	n := newNet(0)
	hidden := n.variable(8, 3).MatMul(n.variable(3, 5)).Add(n.variable(5)).Apply(program.ReLU)
	compile := n.train(t, hidden.MatMul(n.variable(2, 5).Transpose()))
	wantInListing(t, compile(passes.Options{Target: cpu}), map[string]int{"= matmul+bias+relu(": 1, "= matmul+relu_grad(": 1})
	// A library does not mask its product, so the mask goes with the sum that is the bias's gradient.
	wantInListing(t, compile(passes.Options{Target: gpu}), map[string]int{"= matmul+bias+relu(": 1, "= sum{relu_grad($0, $1)}+keep{": 1})
}

func TestATargetMayTakeAnyFormulaAsAnEpilogue(t *testing.T) {
	n := newNet(0)
	p := n.Lower("test", n.variable(8, 3).MatMul(n.variable(3, 5)).Mul(n.variable(8, 1)).Apply(program.Tanh))
	passes.Optimize(p, passes.Options{})
	wantInListing(t, p, map[string]int{"= matmul+{tanh(mul($0, $1))}(": 1, "\n": 1})
}

func TestABatchNormReadsItsInputFourTimesInAStep(t *testing.T) {
	n := newNet(0)
	x := n.conv(n.variable(4, 8, 8, 16), 32)
	p := n.train(t, n.conv(n.batchNorm(x).Apply(program.ReLU), 16))(passes.Options{Target: gpu, Half: tensor.BFloat16})
	passesOver := 0
	for _, instr := range p.Instrs {
		for _, v := range slices.Concat(instr.In, instr.Out) {
			if instr.Op.Precision() != program.Product && v.Shape.Equal(x.Shape) {
				passesOver++
			}
		}
	}
	// Forward: x twice, and y. Backward: x and dy twice each, and dx.
	if passesOver != 8 {
		t.Errorf("it moves %d tensors of the input's size, and needs only 8, in\n%v", passesOver, p)
	}
	// Each weight is converted once, and its gradient once.
	wantInListing(t, p, map[string]int{"= moments(": 1, "= permute(": 4})
}

func TestAMaxPoolsGradientNeedsNoInput(t *testing.T) {
	n := newNet(0)
	pooled := n.conv(n.variable(1, 8, 8, 3), 4).Apply(program.ReLU).Pool(program.Pool{Window: square(2, 2, 0)}, []int{4, 4})
	p := n.train(t, pooled)(passes.Options{Target: gpu, Half: tensor.BFloat16})
	wantInListing(t, p, map[string]int{"= max_pool_argmax+relu_grad(": 1, "= max_unpool(": 1, "[1, 8, 8, 8] = slice(": 1})
}

func TestASummedGradientIsFreedAsSoonAsItIsMade(t *testing.T) {
	n := newNet(0)
	n.accumulates = true
	x := n.variable(1, 128)
	for range 8 {
		x = x.MatMul(n.variable(128, 128))
	}
	p := n.train(t, x)(passes.Options{Target: cpu})
	if gradient := 128 * 128 * 4; p.ArenaBytes >= 2*gradient || p.Commit() != len(p.Instrs) {
		t.Errorf("the arena has %d bytes for gradients of %d, and the run commits at %d, in\n%v", p.ArenaBytes, gradient, p.Commit(), p)
	}
}

func TestOnlyWhatACropKeepsWaitsForIt(t *testing.T) {
	n := newNet(0)
	skip := n.variable(64, 16).MatMul(n.variable(16, 64))
	below := skip.Sum(0).Reshape(64, 1).MatMul(n.variable(1, 64)).Slice([]int{0, 0}, tensor.Shape{8, 8})
	p := n.Lower("test", autodiff.Concat(-1, below, skip.Slice([]int{28, 28}, tensor.Shape{8, 8})))
	passes.Optimize(p, passes.Options{Target: cpu})
	if both := 2 * skip.Bytes(); p.ArenaBytes >= both {
		t.Errorf("the arena holds both large tensors, in\n%v", p)
	}
}

func TestTheArenaIsNearlyAsSmallAsWhatIsLive(t *testing.T) {
	for levels := range 4 {
		n := newNet(0)
		compile := n.train(t, n.hourglass(n.variable(2, 64, 64, 3), levels))
		for _, o := range []passes.Options{{Target: cpu}, {Target: cpu, Recompute: true}, {Target: cpu, Half: tensor.Float16}} {
			if p := compile(o); p.ArenaBytes < passes.LiveBytes(p) || p.ArenaBytes > passes.LiveBytes(p)*11/10 {
				t.Errorf("with %d levels and %+v, the arena has %d bytes, for %d live", levels, o, p.ArenaBytes, passes.LiveBytes(p))
			}
		}
	}
}
