package standin_test

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/devices/internal/cuda/standin"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// card drives the stand-in directly, to do what the device never does.
type card struct {
	driver.Driver
	t         *testing.T
	standin   *standin.Driver
	stream    driver.Stream
	functions map[string]driver.Function
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T) *card {
	c := &card{t: t, standin: standin.Start(t, "devices=2"), functions: map[string]driver.Function{}}
	c.Driver = must(driver.Open(""))
	must(c.Cards())
	runtime.LockOSThread() // and never unlocked, so the thread ends with the test
	c.want(c.SetContext(must(c.Retain(0))), "")
	t.Cleanup(func() { c.want(c.Release(0), "") })
	c.stream = must(c.NewStream())
	c.later(func() error { return c.DestroyStream(c.stream) })
	for _, m := range kernels.Modules() {
		module := must(c.LoadModule(m.PTX))
		c.later(func() error { return c.UnloadModule(module) })
		for _, name := range m.Kernels {
			c.functions[name] = must(c.Function(module, name))
		}
	}
	return c
}

// later cleans up. After a fault each call repeats it, so the error says nothing.
func (c *card) later(f func() error) { c.t.Cleanup(func() { _ = f() }) }

func (c *card) alloc(bytes int) uintptr {
	address := must(c.Alloc(bytes))
	c.later(func() error { return c.Free(address) })
	return address
}

func (c *card) want(err error, name string) {
	c.t.Helper()
	var got string
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		got = failure.Name
	}
	if got != name {
		c.t.Errorf("the error is %v, want %q", err, name)
	}
}

func (c *card) run(l kernels.Launch) error {
	return errors.Join(c.Launch(c.stream, c.functions[l.Kernel], l.Grid, params.Threads, l.Params), c.SyncStream(c.stream))
}

func floats(address uintptr, shape ...int) kernels.Operand {
	return kernels.Operand{Type: tensor.Type{DType: tensor.Float32, Shape: shape}, Address: address}
}

func TestCatchesAWriteOneBytePastTheEnd(t *testing.T) {
	c := open(t)
	c.want(c.run(kernels.Noise(floats(c.alloc(400), 100), 1)), "")
	c.standin.Expect("kernel noise: out of bounds: a write of 4 bytes at offset 396 of an allocation of 399")
	c.want(c.run(kernels.Noise(floats(c.alloc(399), 100), 1)), "CUDA_ERROR_ILLEGAL_ADDRESS")
	c.want(c.Zero(c.stream, 0, 0), "CUDA_ERROR_ILLEGAL_ADDRESS")
}

func TestCatchesStrayAccess(t *testing.T) {
	for finding, address := range map[string]func(*card) uintptr{
		"a read of 4 bytes at offset": func(c *card) uintptr { return c.alloc(8) },
		"not the device's":            func(*card) uintptr { return 0 },
		"misaligned":                  func(c *card) uintptr { return c.alloc(100) + 2 },
		"out of bounds": func(c *card) uintptr {
			freed := must(c.Alloc(100))
			c.want(c.Free(freed), "")
			return freed
		},
	} {
		t.Run(finding, func(t *testing.T) {
			c := open(t)
			c.standin.Expect(finding)
			if c.run(kernels.Transpose(c.alloc(100), floats(address(c), 2, 2))) == nil {
				t.Error("the kernel succeeded")
			}
		})
	}
}

func TestCatchesAnIndexOutsideALocalArray(t *testing.T) {
	c := open(t)
	c.standin.Expect("outside a local or shared array")
	call := kernels.Call{Op: program.Map{Formula: program.Constant(1)}, Out: []kernels.Operand{floats(c.alloc(4))}}
	l := must(call.Plan()).Launches[0]
	(*params.Map)(l.Params).Formula.Terms[0].Keep = program.MaxTerms + 1
	c.want(c.run(l), "CUDA_ERROR_ILLEGAL_ADDRESS")
}

func TestCatchesABarrierThatSomeThreadsMiss(t *testing.T) {
	c := open(t)
	c.standin.Expect("barrier")
	table, rows := floats(c.alloc(4), 1, 1), floats(c.alloc(4), 1, 1)
	l := must(kernels.Call{Op: program.Scatter{}, In: []kernels.Operand{rows, rows}, Out: []kernels.Operand{table}}.Plan()).Launches[0]
	c.want(c.Launch(c.stream, c.functions[l.Kernel], l.Grid, params.Warp/2, l.Params), "")
	c.want(c.SyncStream(c.stream), "CUDA_ERROR_LAUNCH_FAILED")
}

func TestCatchesAFreeWithNoWait(t *testing.T) {
	c := open(t)
	c.standin.Expect("freed with no wait")
	address := must(c.Alloc(8))
	c.want(errors.Join(c.Zero(c.stream, address, 8), c.Free(address)), "")
}

func TestCatchesLeaks(t *testing.T) {
	c := open(t)
	c.standin.Expect("leak: 1 of kind event\nleak: 2 of kind memory\n")
	must(c.NewEvent())
	must(c.Alloc(1))
	must(c.Alloc(1))
}

func TestKeepsTheLimitsOfALaunch(t *testing.T) {
	c := open(t)
	l := kernels.Noise(floats(c.alloc(4), 1), 1)
	for _, size := range [][3]int{{0, 1, 256}, {1 << 31, 1, 256}, {1, 1 << 16, 256}, {1, 1, 257}} {
		c.want(c.Launch(c.stream, c.functions[l.Kernel], [2]int(size[:2]), size[2], l.Params), "CUDA_ERROR_INVALID_VALUE")
	}
}

func TestNeedsAContextOnEachThread(t *testing.T) {
	c := open(t)
	result := make(chan error)
	go func() { result <- c.SyncStream(c.stream) }()
	c.want(<-result, "CUDA_ERROR_INVALID_CONTEXT")
}

func TestRefusesToAllocateDuringCapture(t *testing.T) {
	c := open(t)
	c.want(c.BeginCapture(c.stream), "")
	_, err := c.Alloc(1)
	c.want(err, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED")
	c.want(c.DestroyGraph(must(c.EndCapture(c.stream))), "")
}

func TestHostFaultsOnDeviceMemory(t *testing.T) {
	address := open(t).alloc(1)
	if os.Getenv("TOUCH_DEVICE_MEMORY") != "" {
		t.Log(**(**byte)(unsafe.Pointer(&address)))
		return
	}
	child := exec.Command(os.Args[0], "-test.run="+t.Name())
	child.Env = append(os.Environ(), "TOUCH_DEVICE_MEMORY=1", "PIPE_STANDIN_REPORT=")
	if output, err := child.CombinedOutput(); err == nil || !strings.Contains(string(output), "SIGSEGV") {
		t.Errorf("reading device memory gave %v:\n%s", err, output)
	}
}
