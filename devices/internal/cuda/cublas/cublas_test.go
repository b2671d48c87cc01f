package cublas

import (
	_ "embed"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/devices/internal/cuda/pieces"
	"github.com/pipe/pipe/devices/internal/cuda/probe"
	"github.com/pipe/pipe/devices/internal/devicetest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

//go:embed constants.go
var constants string

func realLibrary(t *testing.T) string { return pieces.Libraries.Need(t, "lib/libcublasLt.so.12") }

func TestMatchesHeader(t *testing.T) {
	err := probe.Binding{
		Library: realLibrary(t), Header: "cublasLt.h",
		Include: []string{pieces.Libraries.Need(t, pieces.Target, "include"), pieces.Headers.Need(t, pieces.Target, "include")},
		API:     new(api), Constants: constants, Structs: map[string]any{"cublasLtMatmulHeuristicResult_t": choice{}},
	}.Check()
	if err != nil {
		t.Error(err)
	}
}

// The real library checks each attribute's name and size with no card. Choosing an algorithm needs one.
func TestRealLibraryTakesTheDescriptors(t *testing.T) {
	t.Run("CUDA 12", func(t *testing.T) { takesTheDescriptors(t, realLibrary(t)) })
	t.Run("CUDA 13", func(t *testing.T) { takesTheDescriptors(t, pieces.Libraries13.Need(t, "lib", File(13))) })
}

func takesTheDescriptors(t *testing.T, path string) {
	loaded, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	l := loaded.(*cublas)
	defer l.Stop()
	for _, l.policy = range []library.Policy{{TF32: true}, {Deterministic: true}, {HalfPartials: true}} {
		for _, p := range []devicetest.Precision{devicetest.Float32, devicetest.Float16, devicetest.BFloat16} {
			for _, trial := range devicetest.LibraryTrials(program.Target{MatMulLibrary: true}, p) {
				if _, _, err := l.describe(probe.CallOf(trial)); err != nil {
					t.Error(trial.Op, err)
				}
			}
		}
	}
	var layout uintptr
	create := func(layout *uintptr) status { return l.c.LayoutCreate(layout, real32, 1, 1, 1) }
	if l.create(&layout, create, l.c.LayoutDestroy, with(l.c.LayoutSet, batchStride, int32(1))) == nil {
		t.Error("the library took an attribute of the wrong size")
	}
}

func TestPartsAreAddedIn16BitsOnlyIfThatIsAllowed(t *testing.T) {
	for policy, want := range map[library.Policy]int32{
		{}:                   reduceInFloat32,
		{HalfPartials: true}: reduceInFloat32 | reduceInOutputType | reduceInPlace,
		{HalfPartials: true, Deterministic: true}: reduceInFloat32 | reduceInOutputType,
	} {
		if got := reductionSchemes(policy, tensor.BFloat16); got != want {
			t.Errorf("with %+v, the mask of reduction schemes is %b, want %b", policy, got, want)
		}
	}
}
