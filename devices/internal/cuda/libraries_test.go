package cuda_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/devices/internal/devicetest"
)

func TestSuiteThroughLibraries(t *testing.T) {
	r := withLibraries(t, "")
	devicetest.Test(t, r.open(0))
	if r.warnings.Len() > 0 || r.Count("matmuls") == 0 || r.Count("convolutions") == 0 {
		t.Errorf("the libraries ran %d matmuls and %d convolutions, with these warnings:\n%s",
			r.Count("matmuls"), r.Count("convolutions"), &r.warnings)
	}
}

func TestChoiceOfImplementation(t *testing.T) {
	own, exact := []string{"cuda conv_32", "cuda matmul_32"}, []string{"cudnn engine 5", "cublasLt"}
	for _, c := range []struct {
		name, settings string
		adjust         func(*cuda.Options)
		want           []string
		warning        string
	}{
		{name: "float32", want: exact},
		{name: "any order of sums", adjust: func(o *cuda.Options) { o.Deterministic = false }, want: []string{"cudnn engine 4", "cublasLt"}},
		{name: "tf32", adjust: func(o *cuda.Options) { o.TF32 = true }, want: []string{"cudnn engine 3 tf32", "cublasLt tf32"}},
		{name: "own kernels", adjust: func(o *cuda.Options) { o.OwnKernels = true }, want: own},
		{name: "wrong results", settings: "wrong=1", want: own, warning: "differs from the own kernel"},
		{name: "no engine", settings: "engines=5", want: []string{own[0], exact[1]}, warning: "no engine"},
		{name: "no start", settings: "fail.cublasLtCreate=1", want: []string{exact[0], own[1]}, warning: "does not start"},
		{name: "no capture", settings: "fail.cudnnBackendExecute=2", want: []string{own[0], exact[1]}, warning: "when convolving"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := withLibraries(t, c.settings)
			if c.adjust != nil {
				c.adjust(&r.options)
			}
			state, exe, err := runNetwork(t, r.open(0))
			check(t, err)
			if got := exe.Implementations(); !slices.Equal(got, c.want) {
				t.Errorf("the implementations are %q, want %q", got, c.want)
			}
			if e := networkError(state); !(e < 2e-3) || (e > 1e-5) != r.options.TF32 {
				t.Errorf("the error is %g", e)
			}
			if got := r.warnings.String(); !strings.Contains(got, c.warning) || (got == "") != (c.warning == "") {
				t.Errorf("the warnings are %q, want %q", got, c.warning)
			}
		})
	}
}

func TestPlanIsCheckedOnceInPlannedMemory(t *testing.T) {
	r := withLibraries(t, "")
	d := r.open(0)
	for range 2 {
		_, _, err := runNetwork(t, d)
		check(t, err)
	}
	const rehearsals, runs, allocationsPerRun = 2, 2, 4
	if matmuls, allocations := r.Count("matmuls"), r.Count("cuMemAlloc"); matmuls != rehearsals+runs || allocations != runs*allocationsPerRun {
		t.Errorf("two runs made %d matmuls and %d allocations", matmuls, allocations)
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
