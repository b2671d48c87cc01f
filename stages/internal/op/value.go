package op

import (
	"iter"

	"github.com/pipe/pipe/internal/kernel/feed"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// runLength is about how many elements pass through a chain at a time: few enough to stay in the nearest cache.
const runLength = 2048

// Value is a field of the current sample at one point of a chain. It is computed piece by piece on request,
// unless an op needs all of it at once.
type Value struct {
	tensor.Type
	data        []byte // the whole value, once it has been materialized
	node        node
	granularity int // the node computes only multiples of this many elements, such as whole pixels
	row         int // the node is fastest on multiples of this many elements

	watch *stopwatch
	op    int // the index of the node's op in the stopwatch

	store, scratch, converted sample.Scratch
}

// WriteTo computes the whole value into dst, which is not expected to be read soon.
func (v *Value) WriteTo(dst []byte) {
	switch {
	case v.data != nil && len(dst) > 0 && &dst[0] == &v.data[0]:
	case len(dst) < sample.Large:
		v.fill(dst)
	case v.data != nil:
		feed.Stream(isa.Best(), dst, v.data)
	default:
		for part, from := range v.runs(dst) {
			feed.Stream(isa.Best(), part, v.compute(v.scratch.Bytes(len(part)), from))
		}
	}
}

// fill computes the whole value in place.
func (v *Value) fill(dst []byte) {
	if v.data != nil {
		copy(dst, v.data)
		return
	}
	for part, from := range v.runs(dst) {
		copyResult(part, v.compute(part, from))
	}
}

// runs cuts memory for the whole value into runs, each with the position of its first element.
func (v *Value) runs(dst []byte) iter.Seq2[[]byte, int] {
	return func(yield func([]byte, int) bool) {
		size := v.DType.Size()
		run := max(runLength/v.row, 1) * v.row * size
		for at := 0; at < len(dst); at += run {
			if !yield(dst[at:min(at+run, len(dst))], at/size) {
				return
			}
		}
	}
}

// copyResult copies what a read returned into dst, unless it is there already.
func copyResult(dst, result []byte) {
	if len(dst) > 0 && &dst[0] != &result[0] {
		copy(dst, result)
	}
}

// materialize returns the whole value, which is computed only once.
func (v *Value) materialize() tensor.Tensor {
	if v.data == nil {
		data := v.store.Bytes(v.Bytes())
		v.fill(data)
		v.data = data
	}
	return tensor.Tensor{Type: v.Type, Data: v.data}
}

// read is like node.read, but accepts any position and length.
func (v *Value) read(dst []byte, from int) []byte {
	size := v.DType.Size()
	if v.data == nil && (v.granularity == 1 || from%v.granularity == 0 && len(dst)%(v.granularity*size) == 0) {
		return v.compute(dst, from)
	}
	return v.materialize().Data[from*size:][:len(dst)]
}

func (v *Value) compute(dst []byte, from int) []byte {
	if !v.watch.running {
		return v.node.read(dst, from)
	}
	caller := v.watch.switchTo(v.op)
	result := v.node.read(dst, from)
	v.watch.switchTo(caller)
	return result
}

// span reads n elements into the value's own memory, where they stay until the next read.
func (v *Value) span(from, n int) []byte {
	size := v.DType.Size()
	if v.data != nil {
		return v.data[from*size : (from+n)*size]
	}
	return v.read(v.scratch.Bytes(n*size), from)
}

// spanAs is span, with the elements converted.
func (v *Value) spanAs(dtype tensor.DType, from, n int) []byte {
	values := v.span(from, n)
	if dtype == v.DType {
		return values
	}
	converted := v.converted.Bytes(n * dtype.Size())
	sample.Convert(converted, dtype, values, v.DType)
	return converted
}

func (v *Value) floats(from, n int) []float32 {
	return tensor.View[float32](v.spanAs(tensor.Float32, from, n))
}

// comparedAs returns the float type in which values of dtype are compared.
func comparedAs(dtype tensor.DType) tensor.DType {
	if dtype == tensor.Float32 || dtype.Size() < 4 {
		return tensor.Float32
	}
	return tensor.Float64
}

// pointwise is the base of a node whose element i depends only on element i of its input.
type pointwise struct{ in *Value }

func (p *pointwise) bind(b binding) error {
	p.in, b.out.row = b.in, b.in.row
	return nil
}

// precomputed is the base of a node that has its whole result once it is bound.
type precomputed struct{ out *Value }

func (p *precomputed) set(out *Value, data []byte) { p.out, out.data = out, data }

func (p *precomputed) read(dst []byte, from int) []byte {
	return p.out.data[from*p.out.DType.Size():][:len(dst)]
}
