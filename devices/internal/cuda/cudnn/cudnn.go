// Package cudnn convolves images in NHWC order, and computes attention, with the graph API of cuDNN 9.
package cudnn

import (
	"fmt"
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/devices/internal/cuda/native"
)

type status = native.Status

// api is libcudnn.
type api struct {
	GetVersion     func() int                          `c:"cudnnGetVersion"`
	GetCUDAVersion func() int                          `c:"cudnnGetCudartVersion"`
	GetErrorString func(code status) string            `c:"cudnnGetErrorString"`
	Create         func(handle *uintptr) status        `c:"cudnnCreate"`
	Destroy        func(handle uintptr) status         `c:"cudnnDestroy"`
	SetStream      func(handle, stream uintptr) status `c:"cudnnSetStream"`

	CreateDescriptor  func(kind int32, descriptor *uintptr) status `c:"cudnnBackendCreateDescriptor"`
	DestroyDescriptor func(descriptor uintptr) status              `c:"cudnnBackendDestroyDescriptor"`
	Finalize          func(descriptor uintptr) status              `c:"cudnnBackendFinalize"`
	Execute           func(handle, plan, pack uintptr) status      `c:"cudnnBackendExecute"`

	Set func(descriptor uintptr, name, of int32, count int, values unsafe.Pointer) status            `c:"cudnnBackendSetAttribute"`
	Get func(descriptor uintptr, name, of int32, room int, count *int, values unsafe.Pointer) status `c:"cudnnBackendGetAttribute"`
}

type cudnn struct {
	c      api
	handle uintptr
	policy library.Policy
	plans  []*builder

	attentions map[string]func() (library.Plan, error)

	// The attributes that tell each of these descriptors which card it is for.
	cardOfGraph, cardOfHeuristic, cardOfPlan []attribute
}

func (l *cudnn) Name() string {
	v := l.c.GetVersion()
	return fmt.Sprintf("cuDNN %d.%d.%d", v/10000, v/100%100, v%100)
}

func (l *cudnn) Start(policy library.Policy) error {
	err := l.check("starting", l.c.Create(&l.handle))
	l.policy = policy
	l.cardOfGraph = []attribute{with(graphHandle, ofHandle, l.handle)}
	l.cardOfPlan = []attribute{with(planHandle, ofHandle, l.handle)}
	return err
}

func (l *cudnn) Stop() {
	for _, descriptors := range l.plans {
		descriptors.destroy()
	}
	if l.handle != 0 {
		l.c.Destroy(l.handle)
	}
	l.plans, l.handle = nil, 0
	clear(l.attentions)
}

func (l *cudnn) check(doing string, code status) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("cuDNN gave %s when %s", l.c.GetErrorString(code), doing)
}
