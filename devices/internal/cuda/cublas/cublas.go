// Package cublas multiplies matrices with cuBLASLt.
package cublas

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/pipe/pipe/devices/internal/cuda/library"
)

// File is the name of the cuBLASLt that goes with a major version of CUDA.
func File(cuda int) string { return fmt.Sprint("libcublasLt.so.", cuda) }

// Load loads cuBLASLt from a file. If path is empty, it searches for the one of each major version of CUDA in turn.
func Load(path string, cudas ...int) (library.Library, error) {
	var names []string
	for _, cuda := range cudas {
		names = append(names, File(cuda))
	}
	l := new(cublas)
	if _, err := library.Load(&l.c, path, names...); err != nil {
		return nil, err
	}
	return l, nil
}

type cublas struct {
	c      api
	handle uintptr
	policy library.Policy
	undo   []func() // destroys each thing that was created
}

func (l *cublas) Name() string {
	v := l.c.GetVersion()
	return fmt.Sprintf("cuBLASLt %d.%d.%d", v/10000, v/100%100, v%100)
}

func (l *cublas) Start(policy library.Policy) error {
	l.policy = policy
	return l.create(&l.handle, l.c.Create, l.c.Destroy)
}

func (l *cublas) Stop() {
	for _, undo := range slices.Backward(l.undo) {
		undo()
	}
	l.undo = nil
}

func (l *cublas) check(doing string, code status) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("cuBLASLt gave %s when %s", l.c.GetStatusName(code), doing)
}

// create makes an object that lasts until Stop, and sets its attributes.
func (l *cublas) create(object *uintptr, create func(*uintptr) status, destroy func(uintptr) status, attributes ...attribute) error {
	if err := l.check("creating an object", create(object)); err != nil {
		return err
	}
	l.undo = append(l.undo, func() { destroy(*object) })
	var err error
	for _, set := range attributes {
		err = cmp.Or(err, l.check("setting an attribute", set(*object)))
	}
	return err
}

type attribute func(object uintptr) status

// with is an attribute whose size is that of T.
func with[T int32 | int64](set setter, name int32, value T) attribute {
	return func(object uintptr) status {
		return set(object, name, unsafe.Pointer(&value), int(unsafe.Sizeof(value)))
	}
}
