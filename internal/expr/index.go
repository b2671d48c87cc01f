package expr

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

// index is one item of NumPy's basic indexing.
type index struct {
	kind indexKind
	// The bounds are positions among the call's arguments, or 0 where they are left out.
	start, stop, step int
}

type indexKind uint8

const (
	element  indexKind = iota // x[start], which drops the axis
	span                      // x[start:stop:step]
	ellipsis                  // x[...], for all the axes that no other item takes
	newAxis                   // x[None]
)

// subscript parses what follows the "[" after an operand.
func (p *parser) subscript(start token, operand *node) (*node, error) {
	call := &node{args: []*node{operand}}
	var items []index
	for len(items) == 0 || !p.accept("]") {
		if len(items) > 0 && !p.accept(",") {
			return nil, p.peek().unexpected(`"," or "]"`)
		}
		item, err := p.index(call)
		if err != nil {
			return nil, err
		}
		if item.kind == ellipsis && slices.Contains(items, item) {
			return nil, errors.New("an index can have only one ellipsis")
		}
		items = append(items, item)
	}
	call.text = p.since(start)
	call.call = &function{indices: items, build: func(x []value) (value, error) { return cut(items, x) }}
	return call, nil
}

// index parses one item, and adds its bounds to the call's arguments.
func (p *parser) index(call *node) (index, error) {
	if p.accept("...") {
		return index{kind: ellipsis}, nil
	}
	if p.peek().text == "None" {
		p.tokens = p.tokens[1:]
		return index{kind: newAxis}, nil
	}
	var item index
	for i, bound := range []*int{&item.start, &item.stop, &item.step} {
		if i > 0 {
			if !p.accept(":") {
				break
			}
			item.kind = span
		}
		if next := p.peek().text; next == ":" || i > 0 && (next == "," || next == "]") {
			continue
		}
		arg, err := p.binary(0)
		if err != nil {
			return item, err
		}
		*bound, call.args = len(call.args), append(call.args, arg)
	}
	return item, nil
}

// spelledOut has an item for each axis of a tensor, and no ellipsis. It gives nil if there are too many items.
func spelledOut(items []index, rank int) []index {
	spare := rank
	for _, item := range items {
		if item.kind == element || item.kind == span {
			spare--
		}
	}
	if spare < 0 {
		return nil
	}
	whole := slices.Repeat([]index{{kind: span}}, spare)
	if at := slices.Index(items, index{kind: ellipsis}); at >= 0 {
		return slices.Concat(items[:at], whole, items[at+1:])
	}
	return slices.Concat(items, whole)
}

// cut indexes args[0]. The other arguments are the bounds.
func cut(items []index, args []value) (value, error) {
	x, bounds := args[0], make([]int, len(args))
	for i, arg := range args[1:] {
		written, ok := arg.Constant()
		if !ok || written != float32(math.Trunc(float64(written))) {
			return nil, errors.New("indices must be whole numbers; to look values up in a table, use an embedding layer")
		}
		bounds[1+i] = int(min(max(written, -1<<40), 1<<40))
	}
	if items = spelledOut(items, len(x.Shape)); items == nil {
		return nil, fmt.Errorf("there are more indices than shape %v has axes", x.Shape)
	}
	var starts []int
	var lengths, result tensor.Shape
	for _, item := range items {
		if item.kind == newAxis {
			result = append(result, 1)
			continue
		}
		axis := len(starts)
		start, stop, err := item.resolve(bounds, x.Shape[axis])
		if err != nil {
			return nil, fmt.Errorf("on axis %d of shape %v, %w", axis, x.Shape, err)
		}
		if starts, lengths = append(starts, start), append(lengths, stop-start); item.kind == span {
			result = append(result, stop-start)
		}
	}
	return x.Slice(starts, lengths).Reshape(result...), nil
}

// resolve gives the run that an item takes from an axis.
func (item index) resolve(bounds []int, length int) (start, stop int, err error) {
	place := func(bound, otherwise int) int {
		switch {
		case bound == 0:
			return otherwise
		case bounds[bound] < 0:
			return bounds[bound] + length
		}
		return bounds[bound]
	}
	start, stop = place(item.start, 0), place(item.stop, length)
	switch {
	case item.kind == element && (start < 0 || start >= length):
		return 0, 0, fmt.Errorf("there is no index %d; use one from %d to %d", bounds[item.start], -length, length-1)
	case item.kind == element:
		return start, start + 1, nil
	case item.step != 0 && bounds[item.step] != 1:
		return 0, 0, fmt.Errorf("the step is %d, but only a step of 1 is supported", bounds[item.step])
	}
	if start, stop = max(start, 0), min(stop, length); start >= stop {
		return 0, 0, errors.New("the slice is empty")
	}
	return start, stop, nil
}

// Reach reports whether e has any index, and how long an axis must be to hold all their bounds: the sum of the numbers in them.
func (e *Expr) Reach() (reach int, indexes bool) {
	var walk func(n *node, inIndex bool)
	walk = func(n *node, inIndex bool) {
		if inIndex {
			reach += int(min(n.value, 1<<20))
		}
		subscript := n.call != nil && n.call.indices != nil
		indexes = indexes || subscript
		for i, arg := range n.args {
			walk(arg, inIndex || subscript && i > 0)
		}
	}
	walk(e.root, false)
	return reach, indexes
}
