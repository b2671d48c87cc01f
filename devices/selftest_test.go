package devices_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/devices/internal/cuda/standin"
)

func standIns(t *testing.T, settings string) (libraries devices.Libraries) {
	libraries.CuBLAS, libraries.CuDNN = standin.Start(t, settings).Libraries()
	return libraries
}

func TestSelfTestChecksTensorCores(t *testing.T) {
	checks, err := devices.SelfTestLibraries(t.Context(), standIns(t, ""))
	if err != nil {
		t.Fatal(err)
	}
	var seen []string
	for _, c := range checks {
		if seen = append(seen, c.Op+" on "+c.Implementation); !c.OK {
			t.Errorf("%+v", c)
		}
	}
	for _, precision := range []string{"tf32", "float16", "bfloat16"} {
		for _, path := range []string{
			"conv+bias on cudnn engine 3", "conv+bias+relu on cudnn engine 3", "conv_input_grad on cudnn engine 3",
			"conv_kernel_grad on cudnn engine 3", "matmul+bias+relu on cublasLt",
		} {
			if !slices.Contains(seen, path+" "+precision) {
				t.Errorf("there is no case of %s %s", path, precision)
			}
		}
	}
}

// The own kernels then give right results, so only the fallback shows.
func TestSelfTestFailsEveryPlanThatFallsBack(t *testing.T) {
	checks, err := devices.SelfTest(t.Context(), devices.Info{Name: "cuda:0", Kind: devices.CUDA}, standIns(t, "wrong=1"), nil)
	if err != nil {
		t.Fatal(err)
	}
	outcomes := map[bool]int{}
	for _, c := range checks {
		if outcomes[c.OK]++; c.Error > c.Limit || c.OK == strings.Contains(c.Implementation, "differs from the own kernel") {
			t.Errorf("%+v", c)
		}
	}
	if outcomes[true] == 0 || outcomes[false] == 0 {
		t.Errorf("%d cases of own kernels passed, and %d of libraries failed", outcomes[true], outcomes[false])
	}
}

func TestSelfTestFailsALibraryThatDoesNotStart(t *testing.T) {
	if _, err := devices.SelfTestLibraries(t.Context(), standIns(t, "fail.cudnnCreate=1")); err == nil || !strings.Contains(err.Error(), "cuDNN") {
		t.Errorf("the error is %v", err)
	}
}
