// Package native calls C libraries that are loaded at run time, so that one binary starts with or without them.
package native

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
)

// Status is the code that a function of NVIDIA's returns. Zero is success.
type Status int32

// ErrAbsent marks a library that cannot be loaded, as opposed to one that lacks a function.
var ErrAbsent = errors.New("cannot be loaded")

// Load opens a library for good, and fills the struct that api points to with its functions. Each field is a func
// whose tag c names the symbol.
//
// A function of up to four uintptr that returns a Status is called in about 100 ns with no allocation; any other
// goes through reflection.
func Load(path string, api any) error {
	library, err := open(path)
	if err != nil {
		return fmt.Errorf("%s %w (%w)", path, ErrAbsent, err)
	}
	for field, value := range reflect.ValueOf(api).Elem().Fields() {
		name := field.Tag.Get("c")
		address, err := symbol(library, name)
		if err != nil {
			return fmt.Errorf("%s has no function %s", path, name)
		}
		bind(value.Addr().Interface(), address)
	}
	return nil
}

// Locate loads a library, and gives the path at which the loader found it. The library must define the function.
func Locate(path, function string) (string, error) {
	library, err := open(path)
	if err != nil {
		return "", fmt.Errorf("%s %w (%w)", path, ErrAbsent, err)
	}
	address, err := symbol(library, function)
	if err != nil {
		return "", fmt.Errorf("%s has no function %s", path, function)
	}
	return fileAt(address)
}

func bind(field any, address uintptr) {
	switch f := field.(type) {
	case *func(uintptr) Status:
		*f = func(a uintptr) Status { return call(address, a) }
	case *func(uintptr, uintptr) Status:
		*f = func(a, b uintptr) Status { return call(address, a, b) }
	case *func(uintptr, uintptr, uintptr) Status:
		*f = func(a, b, c uintptr) Status { return call(address, a, b, c) }
	case *func(uintptr, uintptr, uintptr, uintptr) Status:
		*f = func(a, b, c, d uintptr) Status { return call(address, a, b, c, d) }
	default:
		purego.RegisterFunc(field, address)
	}
}

// The arguments of SyscallN escape, so they are copied to memory that is already on the heap.
var argumentLists = sync.Pool{New: func() any { return new([4]uintptr) }}

func call(address uintptr, args ...uintptr) Status {
	list := argumentLists.Get().(*[4]uintptr)
	defer argumentLists.Put(list)
	status, _, _ := purego.SyscallN(address, list[:copy(list[:], args)]...)
	return Status(status)
}

// String copies a C string.
func String(text *byte) string {
	n := 0
	for *(*byte)(unsafe.Add(unsafe.Pointer(text), n)) != 0 {
		n++
	}
	return string(unsafe.Slice(text, n))
}
