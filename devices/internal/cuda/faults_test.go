package cuda_test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/pipe/pipe/devices/internal/cuda"
)

func TestNoDriver(t *testing.T) {
	options := cuda.Options{DriverPath: filepath.Join(t.TempDir(), "absent.so")}
	_, listErr := cuda.List(options)
	_, openErr := cuda.Open(0, options)
	wantError(t, listErr, "libcuda")
	wantError(t, openErr, "libcuda")
}

func TestOpenNamesCauseAndFix(t *testing.T) {
	for _, c := range []struct {
		settings   string
		index      int
		cause, fix string
	}{
		{"driver=11080", 0, "too old: it supports CUDA 11.8", "update it to release 530"},
		{"devices=2", 2, "no GPU with index 2", "device.index"},
		{"devices=2", -1, "no GPU with index -1", "pipe devices"},
		{"capability=61", 0, "compute capability 6.1", "newer card"},
		{"fail.cuDevicePrimaryCtxRetain=1 status=2", 0, "OUT_OF_MEMORY", "nvidia-smi"},
		{"fail.cuDeviceGetCount=1 status=100", 0, "sees no card", "CUDA_VISIBLE_DEVICES"},
		{"fail.cuDeviceGetCount=1 status=803", 0, "different versions", "restart"},
	} {
		t.Run(c.settings, func(t *testing.T) {
			_, err := cuda.Open(c.index, ownKernels(t, c.settings).options)
			wantError(t, err, c.cause, c.fix)
		})
	}
}

func TestDriverThatCannotReadAKernel(t *testing.T) {
	_, _, err := runNetwork(t, ownKernels(t, "fail.cuModuleLoadData=2 status=222").open(0))
	wantError(t, err, "loading the kernel", "too old", "update it")
}

func TestOldestDriverWorks(t *testing.T) {
	_, _, err := runNetwork(t, ownKernels(t, "driver=12010").open(0))
	check(t, err)
}

func TestFullCard(t *testing.T) {
	r := ownKernels(t, "memory=8388608")
	d := r.open(0)
	first := alloc(d, 6<<20)
	_, err := d.Alloc(4 << 20)
	wantError(t, err, "4.0 MiB are wanted, and 2.0 of 8.0 MiB are free", "use a smaller batch")
	check(t, first.Memory.Free())
	alloc(d, 4<<20)
	if own, counted := d.PeakBytes(), r.Count("peak_bytes"); own != 6<<20 || counted != own {
		t.Errorf("the peak is %d, and %d at the driver", own, counted)
	}
}

func TestFailedLaunch(t *testing.T) {
	for _, settings := range []string{"fail.cuLaunchKernel=2", "fail.cuGraphLaunch=3", "fail.kernel=5"} {
		t.Run(settings, func(t *testing.T) {
			f := newFeed(t, ownKernels(t, settings).open(0))
			wantError(t, f.steps(10, keepAll), "CUDA_ERROR_LAUNCH_FAILED", "pipe devices --selftest")
		})
	}
}

// Each call that sets something up or queues work fails in turn. The outcome is an error or the right result, and
// the stand-in finds no leak.
func TestAnyCallMayFail(t *testing.T) {
	r := withLibraries(t, "")
	attempt := func() ([]byte, error) {
		d, err := cuda.Open(0, r.options)
		if err != nil {
			return nil, err
		}
		state, _, err := runNetwork(t, d)
		return state, cmp.Or(err, d.Close())
	}
	must(attempt())
	calls := map[string]int{}
	for _, name := range []string{
		"cuDeviceGetName", "cuModuleLoadData", "cuModuleGetFunction", "cuStreamCreate", "cuMemAlloc", "cuMemsetD8Async",
		"cuMemHostAlloc", "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuLaunchKernel", "kernel", "cuStreamBeginCapture",
		"cuGraphInstantiateWithFlags", "cuGraphLaunch", "cublasLtCreate", "cublasLtMatrixLayoutCreate",
		"cublasLtMatmulAlgoGetHeuristic", "cublasLtMatmul", "cudnnCreate", "cudnnBackendFinalize",
		"cudnnBackendGetAttribute", "cudnnBackendExecute",
	} {
		if calls[name] = r.Count(name); calls[name] == 0 {
			t.Errorf("%s was never called", name)
		}
	}
	for name, count := range calls {
		for n := range count {
			r.Configure(fmt.Sprintf("fail.%s=%d", name, n+1))
			if state, err := attempt(); err == nil && !(networkError(state) < 1e-5) {
				t.Errorf("call %d of %s failed, and the result was wrong with no error", n+1, name)
			}
		}
	}
}
