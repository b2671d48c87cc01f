//go:build !cu

package driver

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/native"
)

// Open loads the driver from a file, or if path is empty from wherever the system keeps it.
func Open(path string) (Driver, error) {
	d := new(loaded)
	switch err := native.Load(cmp.Or(path, "libcuda.so.1"), &d.c); {
	case errors.Is(err, native.ErrAbsent) && path == "" && !mayHaveCard(os.DirFS("/")):
		return nil, errors.New("this machine shows no NVIDIA card, and has no libcuda")
	case errors.Is(err, native.ErrAbsent):
		return nil, fmt.Errorf("no NVIDIA driver (libcuda): %w; install the driver, or give a container --gpus all", err)
	case err != nil:
		return nil, fmt.Errorf("the NVIDIA driver (libcuda) is too old: %w; update it", err)
	}
	return d, nil
}

type loaded struct{ c api }

func (d *loaded) check(call string, code status) error {
	if code == 0 {
		return nil
	}
	var name *byte
	if d.c.GetErrorName(code, &name) != 0 {
		return &Error{call, int(code), fmt.Sprint("error ", code)}
	}
	return &Error{call, int(code), native.String(name)}
}

func (d *loaded) Version() (int, error) {
	var version int32
	err := d.check("cuDriverGetVersion", d.c.DriverGetVersion(&version))
	return int(version), err
}

func (d *loaded) Cards() ([]Card, error) {
	if err := d.check("cuInit", d.c.Init(0)); err != nil {
		return nil, err
	}
	var count int32
	err := d.check("cuDeviceGetCount", d.c.DeviceGetCount(&count))
	cards := make([]Card, count)
	for i := range cards {
		err = cmp.Or(err, d.describe(i, &cards[i]))
	}
	return cards, err
}

func (d *loaded) device(card int) (device int32, err error) {
	err = d.check("cuDeviceGet", d.c.DeviceGet(&device, int32(card)))
	return device, err
}

func (d *loaded) describe(index int, card *Card) error {
	device, err := d.device(index)
	if err != nil {
		return err
	}
	var name [256]byte
	var major, minor int32
	err = cmp.Or(
		d.check("cuDeviceGetName", d.c.DeviceGetName(&name[0], int32(len(name)-1), device)),
		d.check("cuDeviceTotalMem", d.c.DeviceTotalMem(&card.Memory, device)),
		d.check("cuDeviceGetAttribute", d.c.DeviceGetAttribute(&major, capabilityMajor, device)),
		d.check("cuDeviceGetAttribute", d.c.DeviceGetAttribute(&minor, capabilityMinor, device)))
	card.Name, card.Capability = native.String(&name[0]), int(10*major+minor)
	return err
}

func (d *loaded) Retain(card int) (context Context, err error) {
	device, err := d.device(card)
	if err == nil {
		err = d.check("cuDevicePrimaryCtxRetain", d.c.PrimaryCtxRetain(&context, device))
	}
	return context, err
}

func (d *loaded) Release(card int) error {
	device, err := d.device(card)
	if err != nil {
		return err
	}
	return d.check("cuDevicePrimaryCtxRelease", d.c.PrimaryCtxRelease(device))
}

func (d *loaded) SetContext(context Context) error {
	return d.check("cuCtxSetCurrent", d.c.CtxSetCurrent(uintptr(context)))
}

func (d *loaded) FreeBytes() (free int, err error) {
	err = d.check("cuMemGetInfo", d.c.MemGetInfo(&free, new(int)))
	return free, err
}

func (d *loaded) Alloc(bytes int) (address uintptr, err error) {
	err = d.check("cuMemAlloc", d.c.MemAlloc(&address, bytes))
	return address, err
}

func (d *loaded) Free(address uintptr) error { return d.check("cuMemFree", d.c.MemFree(address)) }

func (d *loaded) AllocPinned(bytes int) ([]byte, error) {
	var host *byte
	if err := d.check("cuMemHostAlloc", d.c.MemHostAlloc(&host, bytes, pinnedPortable)); err != nil {
		return nil, err
	}
	return unsafe.Slice(host, bytes), nil
}

func (d *loaded) FreePinned(host []byte) error {
	return d.check("cuMemFreeHost", d.c.MemFreeHost(unsafe.Pointer(&host[0])))
}

// addressOf is safe to hand to C: a slice that came through an interface's method is on the heap, which never moves.
func addressOf(host []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(host))) }

func (d *loaded) Upload(s Stream, dst uintptr, src []byte) error {
	defer runtime.KeepAlive(src)
	return d.check("cuMemcpyHtoDAsync", d.c.MemcpyHtoDAsync(dst, addressOf(src), uintptr(len(src)), uintptr(s)))
}

func (d *loaded) Download(s Stream, dst []byte, src uintptr) error {
	defer runtime.KeepAlive(dst)
	return d.check("cuMemcpyDtoHAsync", d.c.MemcpyDtoHAsync(addressOf(dst), src, uintptr(len(dst)), uintptr(s)))
}

func (d *loaded) Copy(s Stream, dst, src uintptr, bytes int) error {
	return d.check("cuMemcpyAsync", d.c.MemcpyAsync(dst, src, uintptr(bytes), uintptr(s)))
}

func (d *loaded) Zero(s Stream, dst uintptr, bytes int) error {
	return d.check("cuMemsetD8Async", d.c.MemsetD8Async(dst, 0, uintptr(bytes), uintptr(s)))
}

func (d *loaded) Fill(s Stream, dst uintptr, word uint32, words int) error {
	return d.check("cuMemsetD32Async", d.c.MemsetD32Async(dst, uintptr(word), uintptr(words), uintptr(s)))
}

func (d *loaded) NewStream() (s Stream, err error) {
	err = d.check("cuStreamCreate", d.c.StreamCreate(&s, streamNonBlocking))
	return s, err
}

func (d *loaded) DestroyStream(s Stream) error {
	return d.check("cuStreamDestroy", d.c.StreamDestroy(uintptr(s)))
}

func (d *loaded) SyncStream(s Stream) error {
	return d.check("cuStreamSynchronize", d.c.StreamSynchronize(uintptr(s)))
}

func (d *loaded) NewEvent() (e Event, err error) {
	err = d.check("cuEventCreate", d.c.EventCreate(&e, eventBlockingSync))
	return e, err
}

func (d *loaded) DestroyEvent(e Event) error {
	return d.check("cuEventDestroy", d.c.EventDestroy(uintptr(e)))
}

func (d *loaded) Record(s Stream, e Event) error {
	return d.check("cuEventRecord", d.c.EventRecord(uintptr(e), uintptr(s)))
}

func (d *loaded) Wait(s Stream, e Event) error {
	return d.check("cuStreamWaitEvent", d.c.StreamWaitEvent(uintptr(s), uintptr(e), 0))
}

func (d *loaded) SyncEvent(e Event) error {
	return d.check("cuEventSynchronize", d.c.EventSynchronize(uintptr(e)))
}

func (d *loaded) Milliseconds(from, to Event) (float64, error) {
	var elapsed float32
	err := d.check("cuEventElapsedTime", d.c.EventElapsedTime(&elapsed, from, to))
	return float64(elapsed), err
}

func (d *loaded) LoadModule(ptx string) (m Module, err error) {
	err = d.check("cuModuleLoadData", d.c.ModuleLoadData(&m, ptx))
	return m, err
}

func (d *loaded) UnloadModule(m Module) error {
	return d.check("cuModuleUnload", d.c.ModuleUnload(uintptr(m)))
}

func (d *loaded) Function(m Module, name string) (f Function, err error) {
	err = d.check("cuModuleGetFunction", d.c.ModuleGetFunction(&f, m, name))
	return f, err
}

func (d *loaded) Launch(s Stream, f Function, grid [2]int, threads int, param unsafe.Pointer) error {
	return d.check("cuLaunchKernel", d.c.LaunchKernel(f, uint32(grid[0]), uint32(grid[1]), 1, uint32(threads), 1, 1, 0, s, &param, nil))
}

func (d *loaded) BeginCapture(s Stream) error {
	return d.check("cuStreamBeginCapture", d.c.StreamBeginCapture(s, captureThreadLocal))
}

func (d *loaded) EndCapture(s Stream) (g Graph, err error) {
	var captured uintptr
	if err := d.check("cuStreamEndCapture", d.c.StreamEndCapture(s, &captured)); err != nil {
		return 0, err
	}
	defer d.c.GraphDestroy(captured)
	err = d.check("cuGraphInstantiate", d.c.GraphInstantiate(&g, captured, 0))
	return g, err
}

func (d *loaded) LaunchGraph(s Stream, g Graph) error {
	return d.check("cuGraphLaunch", d.c.GraphLaunch(uintptr(g), uintptr(s)))
}

func (d *loaded) DestroyGraph(g Graph) error {
	return d.check("cuGraphExecDestroy", d.c.GraphExecDestroy(uintptr(g)))
}
