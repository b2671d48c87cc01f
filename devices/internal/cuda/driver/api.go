//go:build !cu

package driver

import (
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/native"
)

type status = native.Status

// api is libcuda. The calls that a step makes take only uintptr, which is the fast form.
type api struct {
	GetErrorName       func(code status, name **byte) status              `c:"cuGetErrorName"`
	DriverGetVersion   func(version *int32) status                        `c:"cuDriverGetVersion"`
	Init               func(flags uint32) status                          `c:"cuInit"`
	DeviceGetCount     func(count *int32) status                          `c:"cuDeviceGetCount"`
	DeviceGet          func(device *int32, ordinal int32) status          `c:"cuDeviceGet"`
	DeviceGetName      func(name *byte, size, device int32) status        `c:"cuDeviceGetName"`
	DeviceTotalMem     func(bytes *int, device int32) status              `c:"cuDeviceTotalMem_v2"`
	DeviceGetAttribute func(value *int32, attribute, device int32) status `c:"cuDeviceGetAttribute"`
	PrimaryCtxRetain   func(context *Context, device int32) status        `c:"cuDevicePrimaryCtxRetain"`
	PrimaryCtxRelease  func(device int32) status                          `c:"cuDevicePrimaryCtxRelease_v2"`
	CtxSetCurrent      func(context uintptr) status                       `c:"cuCtxSetCurrent"`

	MemGetInfo   func(free, total *int) status                     `c:"cuMemGetInfo_v2"`
	MemAlloc     func(address *uintptr, bytes int) status          `c:"cuMemAlloc_v2"`
	MemFree      func(address uintptr) status                      `c:"cuMemFree_v2"`
	MemHostAlloc func(host **byte, bytes int, flags uint32) status `c:"cuMemHostAlloc"`
	MemFreeHost  func(host unsafe.Pointer) status                  `c:"cuMemFreeHost"`

	MemcpyHtoDAsync func(dst, src, bytes, stream uintptr) status   `c:"cuMemcpyHtoDAsync_v2"`
	MemcpyDtoHAsync func(dst, src, bytes, stream uintptr) status   `c:"cuMemcpyDtoHAsync_v2"`
	MemcpyAsync     func(dst, src, bytes, stream uintptr) status   `c:"cuMemcpyAsync"`
	MemsetD8Async   func(dst, value, count, stream uintptr) status `c:"cuMemsetD8Async"`
	MemsetD32Async  func(dst, value, count, stream uintptr) status `c:"cuMemsetD32Async"`

	StreamCreate      func(stream *Stream, flags uint32) status `c:"cuStreamCreate"`
	StreamDestroy     func(stream uintptr) status               `c:"cuStreamDestroy_v2"`
	StreamSynchronize func(stream uintptr) status               `c:"cuStreamSynchronize"`
	StreamWaitEvent   func(stream, event, flags uintptr) status `c:"cuStreamWaitEvent"`

	EventCreate      func(event *Event, flags uint32) status            `c:"cuEventCreate"`
	EventDestroy     func(event uintptr) status                         `c:"cuEventDestroy_v2"`
	EventRecord      func(event, stream uintptr) status                 `c:"cuEventRecord"`
	EventSynchronize func(event uintptr) status                         `c:"cuEventSynchronize"`
	EventElapsedTime func(milliseconds *float32, from, to Event) status `c:"cuEventElapsedTime"`

	ModuleLoadData    func(module *Module, ptx string) status              `c:"cuModuleLoadData"`
	ModuleUnload      func(module uintptr) status                          `c:"cuModuleUnload"`
	ModuleGetFunction func(f *Function, module Module, name string) status `c:"cuModuleGetFunction"`

	LaunchKernel func(f Function, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes uint32, stream Stream, params, extra *unsafe.Pointer) status `c:"cuLaunchKernel"`

	StreamBeginCapture func(stream Stream, mode int32) status                `c:"cuStreamBeginCapture_v2"`
	StreamEndCapture   func(stream Stream, graph *uintptr) status            `c:"cuStreamEndCapture"`
	GraphInstantiate   func(exec *Graph, graph uintptr, flags uint64) status `c:"cuGraphInstantiateWithFlags"`
	GraphDestroy       func(graph uintptr) status                            `c:"cuGraphDestroy"`
	GraphLaunch        func(exec, stream uintptr) status                     `c:"cuGraphLaunch"`
	GraphExecDestroy   func(exec uintptr) status                             `c:"cuGraphExecDestroy"`
}
