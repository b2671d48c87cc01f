package cudnn

import (
	"fmt"
	"slices"
	"unsafe"
)

// builder owns descriptors. After its first error it does nothing, so a description reads straight through.
type builder struct {
	cudnn *cudnn
	made  []uintptr
	err   error
}

type attribute struct {
	name, of int32
	count    int
	values   unsafe.Pointer
}

func with[T any](name, of int32, values ...T) attribute {
	return attribute{name, of, len(values), unsafe.Pointer(&values[0])}
}

// empty creates a descriptor for the library to fill.
func (b *builder) empty(kind int32) (descriptor uintptr) {
	if b.err != nil {
		return 0
	}
	if b.err = b.cudnn.check("creating a descriptor", b.cudnn.c.CreateDescriptor(kind, &descriptor)); b.err == nil {
		b.made = append(b.made, descriptor)
	}
	return descriptor
}

func (b *builder) describe(kind int32, attributes ...attribute) uintptr {
	descriptor := b.empty(kind)
	for _, a := range attributes {
		if b.err == nil {
			b.err = b.cudnn.check(fmt.Sprint("setting attribute ", a.name), b.cudnn.c.Set(descriptor, a.name, a.of, a.count, a.values))
		}
	}
	if b.err == nil {
		b.err = b.cudnn.check(fmt.Sprint("finishing a descriptor of kind ", kind), b.cudnn.c.Finalize(descriptor))
	}
	return descriptor
}

// read fills values from an attribute, and gives the part that it filled.
func read[T any](b *builder, descriptor uintptr, name, of int32, values []T) []T {
	var count int
	if b.err == nil {
		code := b.cudnn.c.Get(descriptor, name, of, len(values), &count, unsafe.Pointer(&values[0]))
		b.err = b.cudnn.check(fmt.Sprint("reading attribute ", name), code)
	}
	return values[:min(count, len(values))]
}

func (b *builder) readInt(descriptor uintptr, name int32) int {
	value := make([]int, 1)
	read(b, descriptor, name, ofInt64, value)
	return value[0]
}

func (b *builder) destroy() {
	for _, descriptor := range slices.Backward(b.made) {
		b.cudnn.c.DestroyDescriptor(descriptor)
	}
	b.made = nil
}
