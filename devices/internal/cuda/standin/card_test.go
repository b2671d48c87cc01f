package standin_test

import (
	"errors"
	"regexp"
	"runtime"
	"testing"
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/standin"
)

// card drives the stand-in directly, to do what the device never does.
type card struct {
	driver.Driver
	t       *testing.T
	standin *standin.Driver
	stream  driver.Stream
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T) *card {
	c := &card{t: t, standin: standin.Start(t, "devices=2")}
	c.Driver = must(driver.Open(""))
	must(c.Cards())
	runtime.LockOSThread() // and never unlocked, so the thread ends with the test
	c.want(c.SetContext(must(c.Retain(0))), "")
	t.Cleanup(func() { c.want(c.Release(0), "") })
	c.stream = must(c.NewStream())
	c.later(func() error { return c.DestroyStream(c.stream) })
	return c
}

// later cleans up. After a fault each call repeats it, so the error says nothing.
func (c *card) later(f func() error) { c.t.Cleanup(func() { _ = f() }) }

// alloc gives memory in which every bit is set.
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

var entry = regexp.MustCompile(`\.entry (\w+)`)

// load gives the first kernel of a module.
func (c *card) load(ptx string) (driver.Function, error) {
	module, err := c.LoadModule(ptx)
	if err != nil {
		return 0, err
	}
	c.later(func() error { return c.UnloadModule(module) })
	return c.Function(module, entry.FindStringSubmatch(ptx)[1])
}

// run launches a kernel whose parameter is an array of addresses, and waits for it.
func (c *card) run(kernel driver.Function, blocks, threads int, addresses ...uintptr) error {
	launched := c.Launch(c.stream, kernel, [2]int{blocks, 1}, threads, unsafe.Pointer(&addresses[0]))
	return errors.Join(launched, c.SyncStream(c.stream))
}
