package executor

import (
	"reflect"
	"slices"

	"github.com/pipe/pipe/internal/kernel"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// piece is an op on a consecutive part of each operand: the inputs, then the output. It is repeated along the first
// axis, so the number of pieces does not grow with the batch.
type piece struct {
	op               program.Op
	shapes           []tensor.Shape
	offsets, strides []int // elements to the first repeat, and from each to the next
	repeats          int
}

// cutter divides an instruction into pieces: along the first axis, and then into bands along the second.
type cutter struct {
	op     program.Op
	shapes []tensor.Shape
	whole  []bool // operands that every piece takes whole. If the output is one, it is the sum of the pieces'.
	items  int    // the length of the others' first axis
}

func newCutter(instr program.Instr) *cutter {
	c := &cutter{op: instr.Op}
	for _, v := range slices.Concat(instr.In, instr.Out) {
		c.shapes, c.whole = append(c.shapes, v.Shape), append(c.whole, false)
	}
	last := len(c.shapes) - 1
	switch op := instr.Op.(type) {
	case program.MatMul:
		c.keepVectorsWhole()
		c.matMul(op)
	case program.Conv:
		c.keepVectorsWhole()
		c.whole[1] = true
	case program.ConvInputGrad:
		c.keepVectorsWhole()
		c.whole[1] = true
	case program.ConvKernelGrad:
		c.whole[last] = true
	case program.Concat:
		c.op = program.Concat{Axis: 1}
		for i, shape := range c.shapes {
			c.shapes[i] = tensor.Shape{shape[:op.Axis].Size(), shape[op.Axis:].Size()}
		}
	case program.Permute:
		c.permute(op)
	case program.Slice:
		if len(op.Start) == 0 || op.Start[0] != 0 || c.shapes[0][0] != c.shapes[last][0] {
			c.op = program.Slice{Start: append([]int{0}, op.Start...)}
			c.flatten(len(op.Start))
		}
	}
	c.items = c.shapes[slices.Index(c.whole, false)][0]
	return c
}

// keepVectorsWhole marks the operands of an epilogue that have a value for each column.
func (c *cutter) keepVectorsWhole() {
	for i := 2; i < len(c.shapes)-1; i++ {
		c.whole[i] = len(c.shapes[i]) == 1
	}
}

// permute makes the first axis one that stays in place, if need be by adding one of length 1.
func (c *cutter) permute(op program.Permute) {
	op, x := op.Simplify(c.shapes[0])
	if len(x) == 0 || op.Axes[0] != 0 {
		for i := range op.Axes {
			op.Axes[i]++
		}
		op.Axes, x = slices.Insert(op.Axes, 0, 0), slices.Insert(x, 0, 1)
	}
	c.op, c.shapes = op, []tensor.Shape{x, op.Of(x)}
}

// flatten joins all but the last few axes of the operands that are cut into one.
func (c *cutter) flatten(keep int) {
	for i, shape := range c.shapes {
		if at := len(shape) - keep; !c.whole[i] {
			c.shapes[i] = append(tensor.Shape{shape[:at].Size()}, shape[at:]...)
		}
	}
}

func (c *cutter) matMul(op program.MatMul) {
	loneA, loneB := len(c.shapes[0]) == 2, len(c.shapes[1]) == 2
	switch {
	case loneB && !op.TransposeA: // by rows
		c.whole[1] = true
		c.flatten(1)
	case loneA && loneB && !op.TransposeB && len(op.Epilogue) == 0: // along the sum, as for a weight's gradient
		c.whole[2] = true
	default: // by matrices
		c.whole[0], c.whole[1] = loneA, loneB
		c.flatten(2)
	}
}

// sizes gives the elements in the operands that are cut, and in those that are not.
func (c *cutter) sizes() (cut, whole int) {
	for i, shape := range c.shapes {
		if c.whole[i] {
			whole += shape.Size()
		} else {
			cut += shape.Size()
		}
	}
	return cut, whole
}

// pieces cuts the instruction so that each piece has about so many elements, beside the whole operands.
func (c *cutter) pieces(elements int) (pieces []piece) {
	size, _ := c.sizes()
	each := size / c.items
	if rows, band := c.bands(); each > elements && rows > 1 {
		step := evenStep(rows, rows*elements/each)
		for from := 0; from < rows; from += step {
			op, spans := band(span{from, min(from+step, rows)})
			pieces = append(pieces, c.piece(op, span{0, 1}, c.items, spans))
		}
		return pieces
	}
	step := evenStep(c.items, elements/each)
	pieces = append(pieces, c.piece(c.op, span{0, step}, c.items/step, nil))
	if rest := c.items % step; rest > 0 {
		pieces = append(pieces, c.piece(c.op, span{c.items - rest, c.items}, 1, nil))
	}
	return pieces
}

// evenStep is the step, of up to most but at least 1, that cuts n into the fewest and most even parts.
func evenStep(n, most int) int { return kernel.Chunks(n, kernel.Chunks(n, max(most, 1))) }

// span is the indices from from to to-1.
type span struct{ from, to int }

// within holds a span to an axis of length n. It leaves at least one index, since no axis may be empty.
func (s span) within(n int) span {
	from := min(max(s.from, 0), n-1)
	return span{from, max(min(s.to, n), from+1)}
}

// piece takes some items, and of each operand the given rows, or all if rows is nil.
func (c *cutter) piece(op program.Op, items span, repeats int, rows func(operand int) span) piece {
	p := piece{op, slices.Clone(c.shapes), make([]int, len(c.shapes)), make([]int, len(c.shapes)), repeats}
	for i, shape := range c.shapes {
		if c.whole[i] {
			continue
		}
		p.shapes[i], p.offsets[i] = shape.With(0, items.to-items.from), items.from*shape[1:].Size()
		p.strides[i] = p.shapes[i].Size()
		if rows != nil {
			s := rows(i)
			p.shapes[i][1] = s.to - s.from
			p.offsets[i] += s.from * shape[2:].Size()
		}
	}
	return p
}

// alike reports whether one kernel serves both pieces.
func (p *piece) alike(q *piece) bool {
	return slices.EqualFunc(p.shapes, q.shapes, tensor.Shape.Equal) && reflect.DeepEqual(p.op, q.op)
}
