package cuda_test

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/devices/internal/devicetest"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/tensor"
)

// brief cuts an implementation down to its library's plan or "own", and marks a fallback with "!".
func brief(implementation string) string {
	name, _, _ := strings.Cut(implementation, " (")
	if strings.HasPrefix(name, "cuda ") {
		name = "own"
	}
	if cuda.IsFallback(implementation) {
		name += "!"
	}
	return name
}

func wantImplementations(t *testing.T, exe device.Executable, want ...string) {
	t.Helper()
	got := exe.Implementations()
	if !slices.EqualFunc(got, want, func(g, w string) bool { return brief(g) == w }) {
		t.Errorf("the implementations are %q, want %q", got, want)
	}
}

func TestChoiceOfImplementation(t *testing.T) {
	for _, c := range []struct {
		name, settings string
		adjust         func(*cuda.Options)
		conv, matMul   string
		warning        string
	}{
		{name: "float32", conv: "cudnn engine 5", matMul: "cublasLt"},
		{name: "any order of sums", adjust: func(o *cuda.Options) { o.Deterministic = false }, conv: "cudnn engine 4", matMul: "cublasLt"},
		{name: "tf32", adjust: func(o *cuda.Options) { o.TF32 = true }, conv: "cudnn engine 3 tf32", matMul: "cublasLt tf32"},
		{name: "own kernels", adjust: func(o *cuda.Options) { o.OwnKernels = true }, conv: "own", matMul: "own"},
		{name: "no fused engine", settings: "epilogues=0", conv: "cudnn engine 5 + map", matMul: "cublasLt"},
		{name: "a ReLU that loses NaN", settings: "lose_nan=1", conv: "cudnn engine 5 + map", matMul: "cublasLt"},
		{name: "a wrong epilogue", settings: "wrong_bias=1", conv: "cudnn engine 5 + map!", matMul: "cublasLt", warning: "bare product"},
		{name: "no capture", settings: "fail.cudnnBackendExecute=2", conv: "cudnn engine 5 + map!", matMul: "cublasLt", warning: "when convolving"},
		{name: "wrong results", settings: "wrong=1", conv: "own!", matMul: "own!", warning: "differs from the own kernel"},
		{name: "no engine", settings: "engines=5", conv: "own!", matMul: "cublasLt", warning: "no engine"},
		{name: "no start", settings: "fail.cublasLtCreate=1", conv: "cudnn engine 5", matMul: "own", warning: "does not start"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := withLibraries(t, c.settings)
			if c.adjust != nil {
				c.adjust(&r.options)
			}
			state, exe, err := runNetwork(t, r.open(0))
			check(t, err)
			wantImplementations(t, exe, c.conv, c.matMul)
			if e := networkError(state); !(e < 2e-3) || (e > 1e-5) != r.options.TF32 {
				t.Errorf("the error is %g", e)
			}
			if got := r.warnings.String(); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
				t.Errorf("the warnings are %q, want %q", got, c.warning)
			}
		})
	}
}

// The suite has a NaN before a ReLU, for each library.
func TestResultsAreRightWhenEpiloguesCannotBeFused(t *testing.T) {
	for _, settings := range []string{"lose_nan=1", "epilogues=0"} {
		t.Run(settings, func(t *testing.T) {
			rows, err := devicetest.CheckLibraries(t.Context(), withLibraries(t, settings).open(0), devicetest.BFloat16)
			check(t, err)
			for _, row := range rows {
				hasEpilogue := strings.Contains(row.Op, "+") && !strings.HasPrefix(row.Op, "attention")
				unfused := strings.HasSuffix(row.Op, "relu") || settings == "epilogues=0" && hasEpilogue
				if !row.OK || strings.HasSuffix(row.Implementation, " + map") != unfused {
					t.Errorf("%+v", row)
				}
			}
		})
	}
}

// A 16-bit result is allowed an error of 2% of the largest sum, which here is more than a bias below 1 would add.
func TestTheCheckSeesAWrongBiasInADeepProduct(t *testing.T) {
	var data optest.Data
	const depth = 20000
	in := []tensor.Tensor{data.Signed(2, depth), data.Signed(depth, 8), data.Signed(8)}
	for i, x := range in {
		in[i] = x.As(tensor.BFloat16)
	}
	op := program.MatMul{Epilogue: program.Steps{Bias: true}.Epilogue()}
	trial := optest.Trial{Op: op, In: in, Out: optest.Blank(tensor.BFloat16, 2, 8), Tolerance: optest.Tolerance{Limit: 0x1p-6}}
	wantImplementations(t, try(t, withLibraries(t, "wrong_bias=1").open(0), trial, 0), "cublasLt bfloat16 + map!")
}

func TestAPlanIsOneCallAndIsCheckedOnceInPlannedMemory(t *testing.T) {
	r := withLibraries(t, "")
	d := r.open(0)
	for range 2 {
		r.Configure("")
		_, exe, err := runNetwork(t, d)
		check(t, err)
		if allocations, scratch := r.Count("cuMemAlloc"), exe.ScratchBytes(); allocations != int(program.Regions)+1 || scratch != 1024 {
			t.Errorf("a run makes %d allocations, and its scratch has %d bytes beside the libraries' 1024", allocations, scratch-1024)
		}
	}
	if convolutions, matmuls, kernels := r.Count("convolutions"), r.Count("matmuls"), r.Count("kernel"); convolutions != 1 || matmuls != 1 || kernels != 0 {
		t.Errorf("the second run made %d convolutions and %d matmuls, and ran %d kernels", convolutions, matmuls, kernels)
	}
}

func TestLibrariesKeepToThePlansScratchLimitAlone(t *testing.T) {
	r := withLibraries(t, "workspace=513802240") // 490 MiB
	r.options.TF32 = true
	d := r.open(0)
	for limit, conv := range map[int]string{0: "cudnn engine 3 tf32", 1 << 30: "cudnn engine 3 tf32", 256 << 20: "cudnn engine 5", 1: "cudnn engine 5"} {
		p := network()
		p.ScratchLimit = limit
		wantImplementations(t, must(d.Load(p)), conv, "cublasLt tf32")
	}
}

func TestAFallbackShowsOnLoadingAndWarnsOnRunning(t *testing.T) {
	r := withLibraries(t, "engines=0")
	d := r.open(0)
	wantImplementations(t, must(d.Load(network())), "own!", "cublasLt")
	if r.warnings.Len() > 0 {
		t.Errorf("loading warns: %s", &r.warnings)
	}
	for range 2 {
		_, _, err := runNetwork(t, d)
		check(t, err)
	}
	if got := r.warnings.String(); strings.Count(got, "falling back to the own kernel") != 1 {
		t.Errorf("two runs warn: %s", got)
	}
}

func TestHalfPartialsAllowsEnginesThatSumIn16Bits(t *testing.T) {
	trial := devicetest.LibraryTrials(program.Target{ConvLibrary: true}, devicetest.Float16)[0]
	p, _ := trial.Program()
	for allowed, want := range map[bool]string{false: "cudnn engine 3 float16", true: "cudnn engine 2 float16"} {
		r := withLibraries(t, "")
		r.options.HalfPartials = allowed
		d := r.open(0)
		wantImplementations(t, must(d.Load(p)), want)
		check(t, d.Close())
	}
}

func TestTheCompilerGivesLibrariesOnlyWhatTheyHaveBuiltIn(t *testing.T) {
	r := withLibraries(t, "")
	r.options.TF32 = true
	d := r.open(0)
	p := classifierStep(passes.Options{Target: d.Target()})
	fused := 0
	for i, implementation := range must(d.Load(p)).Implementations() {
		op := p.Instrs[i].Op
		if op.Precision() == program.Product && !strings.HasSuffix(implementation, " tf32") {
			t.Errorf("%v gets %s", op, implementation)
		}
		if strings.Contains(op.String(), "+bias") {
			fused++
		}
	}
	if fused != 4 {
		t.Errorf("%d of the 4 layers have their bias fused:\n%v", fused, p)
	}
}

// inLibraryForm puts a convolution's filters first, and gives all operands one type.
func inLibraryForm(t optest.Trial, dtype tensor.DType) optest.Trial {
	reorder := func(c *program.Convolution, kernel *tensor.Tensor) {
		last := len(kernel.Shape) - 1
		c.FiltersFirst, kernel.Shape = true, slices.Concat(kernel.Shape[last:], kernel.Shape[:last])
	}
	switch op := t.Op.(type) {
	case program.Conv:
		reorder(&op.Convolution, &t.In[1])
		t.Op = op
	case program.ConvInputGrad:
		reorder(&op.Convolution, &t.In[1])
		t.Op = op
	case program.ConvKernelGrad:
		reorder(&op.Convolution, &t.Out[0])
		t.Op = op
	}
	for i, x := range t.In {
		t.In[i] = x.As(dtype)
	}
	if t.Out[0] = t.Out[0].As(dtype); dtype != tensor.Float32 {
		t.Tolerance = optest.Tolerance{Limit: 0x1p-6, Floor: 2} // A sum may be rounded before a bias, of up to 2, cancels it.
	}
	return t
}

func TestRandomShapesThroughLibraries(t *testing.T) {
	d := withLibraries(t, "").open(0)
	for seed := range 48 {
		draw, library := productMaker.conv, "cudnn"
		if seed%4 == 0 {
			draw, library = productMaker.matMul, "cublasLt"
		}
		dtype := []tensor.DType{tensor.Float32, tensor.Float16, tensor.BFloat16}[seed%3]
		trial := inLibraryForm(draw(productMaker{rand.New(rand.NewPCG(1, uint64(seed)))}), dtype)
		if got := try(t, d, trial, 0).Implementations()[0]; !strings.HasPrefix(got, library) || cuda.IsFallback(got) {
			t.Errorf("seed %d got %s", seed, got)
		}
	}
}

func TestNamedLibraryMustLoad(t *testing.T) {
	r := withLibraries(t, "")
	r.options.CuDNNPath = filepath.Join(t.TempDir(), "absent.so")
	_, err := cuda.Open(0, r.options)
	wantError(t, err, "absent.so", "correct the path of cuDNN")

	r.options.CuDNNPath = r.options.CuBLASPath
	_, err = cuda.Open(0, r.options)
	wantError(t, err, "has no function cudnn")
}
