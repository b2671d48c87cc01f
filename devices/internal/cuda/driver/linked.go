//go:build cu

package driver

/*
#include <cuda.h>

// gorgonia.org/cu has no pinned allocation and no capture, and its Launch copies only 8 bytes of a parameter.
static CUresult launch(CUfunction f, unsigned x, unsigned y, unsigned threads, CUstream stream, void* param) {
	return cuLaunchKernel(f, x, y, 1, threads, 1, 1, 0, stream, &param, NULL);
}
*/
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"gorgonia.org/cu"
)

// Open gives the driver that the program was linked with. There is no choosing another.
func Open(path string) (Driver, error) {
	if path != "" {
		return nil, errors.New("a build with the tag cu is linked to libcuda; leave the driver's path unset, and use LD_LIBRARY_PATH")
	}
	return linked{}, nil
}

type linked struct{}

// as converts between forms of one handle. Package cu keeps each as the only field of a struct.
func as[To, From any](handle From) To { return *(*To)(unsafe.Pointer(&handle)) }

func checkC(call string, code C.CUresult) error {
	if code == 0 {
		return nil
	}
	var name *C.char
	if C.cuGetErrorName(code, &name) != 0 {
		return &Error{call, int(code), fmt.Sprint("error ", code)}
	}
	return &Error{call, int(code), C.GoString(name)}
}

// check recovers the code from an error of package cu, whose type is an unexported int.
func check(call string, err error) error {
	if code := reflect.ValueOf(err); code.CanInt() {
		return checkC(call, C.CUresult(code.Int()))
	}
	return err
}

func (linked) Version() (int, error) { return cu.Version(), nil }

func (linked) Cards() ([]Card, error) {
	count, err := cu.NumDevices()
	cards := make([]Card, count)
	for i := range cards {
		name, nameErr := cu.Device(i).Name()
		memory, memoryErr := cu.Device(i).TotalMem()
		major, minor, capabilityErr := cu.Device(i).ComputeCapability()
		cards[i], err = Card{name, int(memory), 10*major + minor}, cmp.Or(err, nameErr, memoryErr, capabilityErr)
	}
	return cards, check("listing the cards", err)
}

func (linked) Retain(card int) (Context, error) {
	context, err := cu.Device(card).RetainPrimaryCtx()
	return as[Context](context), check("cuDevicePrimaryCtxRetain", err)
}

func (linked) Release(card int) error {
	return check("cuDevicePrimaryCtxRelease", cu.Device(card).ReleasePrimaryCtx())
}

func (linked) SetContext(context Context) error {
	return check("cuCtxSetCurrent", cu.SetCurrentContext(as[cu.CUContext](context)))
}

func (linked) FreeBytes() (int, error) {
	free, _, err := cu.MemInfo()
	return int(free), check("cuMemGetInfo", err)
}

func (linked) Alloc(bytes int) (uintptr, error) {
	address, err := cu.MemAlloc(int64(bytes))
	return uintptr(address), check("cuMemAlloc", err)
}

func (linked) Free(address uintptr) error {
	return check("cuMemFree", cu.MemFree(cu.DevicePtr(address)))
}

func (linked) AllocPinned(bytes int) ([]byte, error) {
	var host unsafe.Pointer
	if err := checkC("cuMemHostAlloc", C.cuMemHostAlloc(&host, C.size_t(bytes), pinnedPortable)); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(host), bytes), nil
}

func (linked) FreePinned(host []byte) error {
	return check("cuMemFreeHost", cu.MemFreeHost(unsafe.Pointer(&host[0])))
}

func (linked) Upload(s Stream, dst uintptr, src []byte) error {
	return check("cuMemcpyHtoDAsync", cu.MemcpyHtoDAsync(cu.DevicePtr(dst), unsafe.Pointer(&src[0]), int64(len(src)), as[cu.Stream](s)))
}

func (linked) Download(s Stream, dst []byte, src uintptr) error {
	return check("cuMemcpyDtoHAsync", cu.MemcpyDtoHAsync(unsafe.Pointer(&dst[0]), cu.DevicePtr(src), int64(len(dst)), as[cu.Stream](s)))
}

func (linked) Copy(s Stream, dst, src uintptr, bytes int) error {
	return check("cuMemcpyAsync", cu.MemcpyAsync(cu.DevicePtr(dst), cu.DevicePtr(src), int64(bytes), as[cu.Stream](s)))
}

func (linked) Zero(s Stream, dst uintptr, bytes int) error {
	return check("cuMemsetD8Async", cu.MemsetD8Async(cu.DevicePtr(dst), 0, int64(bytes), as[cu.Stream](s)))
}

func (linked) Fill(s Stream, dst uintptr, word uint32, words int) error {
	return check("cuMemsetD32Async", cu.MemsetD32Async(cu.DevicePtr(dst), uint(word), int64(words), as[cu.Stream](s)))
}

func (linked) NewStream() (Stream, error) {
	s, err := cu.MakeStream(streamNonBlocking)
	return as[Stream](s), check("cuStreamCreate", err)
}

func (linked) DestroyStream(s Stream) error {
	stream := as[cu.Stream](s)
	return check("cuStreamDestroy", stream.Destroy())
}

func (linked) SyncStream(s Stream) error {
	return check("cuStreamSynchronize", as[cu.Stream](s).Synchronize())
}

func (linked) NewEvent() (Event, error) {
	e, err := cu.MakeEvent(eventBlockingSync)
	return as[Event](e), check("cuEventCreate", err)
}

func (linked) DestroyEvent(e Event) error {
	event := as[cu.Event](e)
	return check("cuEventDestroy", cu.DestroyEvent(&event))
}

func (linked) Record(s Stream, e Event) error {
	return check("cuEventRecord", as[cu.Event](e).Record(as[cu.Stream](s)))
}

func (linked) Wait(s Stream, e Event) error {
	return check("cuStreamWaitEvent", as[cu.Stream](s).Wait(as[cu.Event](e), 0))
}

func (linked) SyncEvent(e Event) error {
	return check("cuEventSynchronize", as[cu.Event](e).Synchronize())
}

func (linked) Milliseconds(from, to Event) (float64, error) {
	elapsed, err := as[cu.Event](from).Elapsed(as[cu.Event](to))
	return elapsed, check("cuEventElapsedTime", err)
}

func (linked) LoadModule(ptx string) (Module, error) {
	m, err := cu.LoadData(ptx)
	return as[Module](m), check("cuModuleLoadData", err)
}

func (linked) UnloadModule(m Module) error { return check("cuModuleUnload", as[cu.Module](m).Unload()) }

func (linked) Function(m Module, name string) (Function, error) {
	f, err := as[cu.Module](m).Function(name)
	return as[Function](f), check("cuModuleGetFunction", err)
}

func (linked) Launch(s Stream, f Function, grid [2]int, threads int, param unsafe.Pointer) error {
	return checkC("cuLaunchKernel", C.launch(as[C.CUfunction](f), C.uint(grid[0]), C.uint(grid[1]), C.uint(threads), as[C.CUstream](s), param))
}

func (linked) BeginCapture(s Stream) error {
	return checkC("cuStreamBeginCapture", C.cuStreamBeginCapture(as[C.CUstream](s), captureThreadLocal))
}

func (linked) EndCapture(s Stream) (Graph, error) {
	var captured C.CUgraph
	if err := checkC("cuStreamEndCapture", C.cuStreamEndCapture(as[C.CUstream](s), &captured)); err != nil {
		return 0, err
	}
	defer as[cu.Graph](captured).Destroy()
	var exec C.CUgraphExec
	err := checkC("cuGraphInstantiate", C.cuGraphInstantiateWithFlags(&exec, captured, 0))
	return as[Graph](exec), err
}

func (linked) LaunchGraph(s Stream, g Graph) error {
	return checkC("cuGraphLaunch", C.cuGraphLaunch(as[C.CUgraphExec](g), as[C.CUstream](s)))
}

func (linked) DestroyGraph(g Graph) error {
	return check("cuGraphExecDestroy", as[cu.ExecGraph](g).Destroy())
}
