package predict

import (
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// findCommonShape is for batches of several padded lengths, each of which has its own shape of output. Results that
// differ in shape are extended to one that holds them all.
func (h *head) findCommonShape(env stages.Env, faults *schema.Faults) {
	for _, output := range h.Shapes {
		ops := h.compileOps(h.ops, tensor.Float32, output, env, faults)
		if ops == nil {
			return
		}
		if h.extendsTo == nil {
			h.extendsTo = slices.Clone(ops.Type().Shape)
		}
		for axis, n := range ops.Type().Shape {
			h.extendsTo[axis] = max(h.extendsTo[axis], n)
		}
	}
}

// extend gives a prediction's result the head's common shape. The new values count as unknown if the format has a way
// to say so, and are otherwise 0.
func (h *head) extend(p prediction, hasEmptyCells bool) prediction {
	shape := p.result.Shape
	if h.extendsTo == nil || shape.Equal(h.extendsTo) {
		return p
	}
	marks := hasEmptyCells || unknownMark(p.result.DType) != nil
	result, unknown := tensor.New(p.result.DType, h.extendsTo...), slices.Repeat([]bool{marks}, h.extendsTo.Size())
	size, run := p.result.DType.Size(), shape.Last()
	for from := 0; from < shape.Size(); from += run {
		to := movedIndex(from, shape, h.extendsTo)
		copy(result.Data[to*size:], p.result.Data[from*size:][:run*size])
		if clear(unknown[to:][:run]); p.unknown != nil {
			copy(unknown[to:], p.unknown[from:][:run])
		}
	}
	if p.result = result; slices.Contains(unknown, true) {
		p.unknown = unknown
	}
	return p
}

// movedIndex gives the flat index, in a larger shape, of the element that has the same position along each axis.
func movedIndex(index int, from, to tensor.Shape) (moved int) {
	for axis, n := range slices.Backward(from) {
		moved, index = moved+index%n*to[axis+1:].Size(), index/n
	}
	return moved
}
