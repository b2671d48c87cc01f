package devices_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/devices/internal/cuda/standin"
)

func testLibraries(t *testing.T, settings string) ([]devices.Check, error) {
	var libraries devices.Libraries
	libraries.CuBLAS, libraries.CuDNN = standin.Start(t, settings).Libraries()
	return devices.SelfTestLibraries(t.Context(), libraries)
}

func TestSelfTestChecksTensorCores(t *testing.T) {
	checks, err := testLibraries(t, "")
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
	checks, err := testLibraries(t, "wrong=1")
	if err != nil || len(checks) == 0 {
		t.Fatalf("there are %d checks, and the error is %v", len(checks), err)
	}
	for _, c := range checks {
		if c.OK || c.Error > c.Limit || !strings.Contains(c.Implementation, "differs from the own kernel") {
			t.Errorf("%+v", c)
		}
	}
}

func TestSelfTestFailsALibraryThatDoesNotStart(t *testing.T) {
	if _, err := testLibraries(t, "fail.cudnnCreate=1"); err == nil || !strings.Contains(err.Error(), "cuDNN") {
		t.Errorf("the error is %v", err)
	}
}
