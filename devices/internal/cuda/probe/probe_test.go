package probe_test

import (
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda/pieces"
	"github.com/pipe/pipe/devices/internal/cuda/probe"
)

func TestCatchesEachMistake(t *testing.T) {
	type (
		right struct {
			F func(*uintptr, int) int32 `c:"cuMemAlloc_v2"`
		}
		unversioned struct {
			F func(*uintptr, int) int32 `c:"cuMemAlloc"`
		}
		tooFew struct {
			F func(*uintptr) int32 `c:"cuMemAlloc_v2"`
		}
		narrow struct {
			F func(*uintptr, int32) int32 `c:"cuMemAlloc_v2"`
		}
		narrowTarget struct {
			F func(*int32, int) int32 `c:"cuMemAlloc_v2"`
		}
	)
	for name, b := range map[string]probe.Binding{
		"nothing":                {API: new(right), Constants: "a = 2 // CUDA_ERROR_OUT_OF_MEMORY"},
		"an old symbol":          {API: new(unversioned)},
		"a missing argument":     {API: new(tooFew)},
		"a narrow argument":      {API: new(narrow)},
		"a narrow result":        {API: new(narrowTarget)},
		"a wrong constant":       {API: new(right), Constants: "a = 3 // CUDA_ERROR_OUT_OF_MEMORY"},
		"an unnamed constant":    {API: new(right), Constants: "a = 3\n"},
		"a struct of wrong size": {API: new(right), Structs: map[string]any{"CUuuid": struct{ Bytes [8]byte }{}}},
	} {
		b.Library, b.Header = pieces.Headers.Need(t, pieces.Target, "lib/stubs/libcuda.so"), "cuda.h"
		b.Include = []string{pieces.Headers.Need(t, pieces.Target, "include")}
		if err := b.Check(); (err == nil) != (name == "nothing") {
			t.Errorf("with %s wrong, the error is %v", name, err)
		}
	}
}
