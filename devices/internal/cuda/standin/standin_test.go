package standin_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"unsafe"
)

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
	kernel, address := must(c.load(module("ret;"))), c.alloc(4)
	for _, size := range [][3]int{{0, 1, 256}, {1 << 31, 1, 256}, {1, 1 << 16, 256}, {1, 1, 257}} {
		c.want(c.Launch(c.stream, kernel, [2]int(size[:2]), size[2], unsafe.Pointer(&address)), "CUDA_ERROR_INVALID_VALUE")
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
