package op

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type remap struct {
	Values schema.Map[int] `spec:"values,required" min:"-2147483648" max:"2147483647" doc:"Each whole number that the field may hold, and what it becomes. Any other value is an error."`
	Target
}

// Check reports the keys that are not whole numbers, or that spell one number twice.
func (r *remap) Check(faults *schema.Faults) {
	seen := map[int64]bool{}
	for _, entry := range r.Values {
		from, err := strconv.ParseInt(entry.Name, 10, 64)
		switch {
		case err != nil:
			faults.Errorf(entry.Place, "remap replaces whole numbers, but got %q; write them as in {0: 0, 255: 1}", entry.Name)
		case seen[from]:
			faults.Errorf(entry.Place, "remap lists the value %d twice; remove one", from)
		default:
			seen[from] = true
		}
	}
}

func (r *remap) output(in sample.Field) (tensor.Type, error) {
	if len(r.Values) == 0 {
		return tensor.Type{}, errors.New("needs some values, as in {0: 0, 255: 1}")
	}
	return tensor.Type{DType: tensor.Int32, Shape: in.Type.Shape}, nil
}

func (r *remap) outputRange(site, sample.Range) sample.Range {
	first := float64(r.Values[0].Value)
	out := sample.Range{Low: first, High: first, Basis: sample.Bounds}
	for _, entry := range r.Values {
		out = out.Including(float64(entry.Value), float64(entry.Value))
	}
	return out
}

func (r *remap) newNode(in sample.Field) node {
	switch dtype := in.Type.DType; {
	case dtype == tensor.Float64:
		return newRemapNode[float64](r, dtype)
	case dtype.IsFloat():
		return newRemapNode[float32](r, tensor.Float32)
	case dtype == tensor.Uint8:
		return newRemapNode[uint8](r, dtype)
	}
	return newRemapNode[int64](r, tensor.Int64)
}

// remapNode computes its result as soon as it is bound, because bind can return an error and read cannot.
// It works in the type T, which holds every value of its field.
type remapNode[T number] struct {
	dtype  tensor.DType // T's
	values map[T]int32
	memory sample.Scratch
	result []byte
}

func newRemapNode[T number](r *remap, dtype tensor.DType) node {
	n := &remapNode[T]{dtype: dtype, values: map[T]int32{}}
	for _, entry := range r.Values {
		from, _ := strconv.ParseInt(entry.Name, 10, 64) // Check has parsed it.
		if int64(T(from)) == from {                     // Otherwise the field cannot hold it.
			n.values[T(from)] = int32(entry.Value)
		}
	}
	return n
}

func (n *remapNode[T]) bind(b binding) error {
	n.result = n.memory.Bytes(b.out.Bytes())
	b.out.row = b.in.row
	var from T
	var to int32
	var listed bool
	for part, at := range b.out.runs(n.result) {
		out := tensor.View[int32](part)
		for i, v := range tensor.View[T](b.in.spanAs(n.dtype, at, len(out))) {
			if !listed || v != from { // A mask's neighbouring pixels are mostly equal, so few need looking up.
				from = v
				if to, listed = n.values[v]; !listed {
					return fmt.Errorf("found %v, which is not among its values; list every value that the field holds, and resize a mask only with method: nearest", v)
				}
			}
			out[i] = to
		}
	}
	b.out.data = n.result
	return nil
}

func (n *remapNode[T]) read(dst []byte, from int) []byte { return n.result[4*from:][:len(dst)] }
