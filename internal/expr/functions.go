package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

type value = *autodiff.Node

type function struct {
	arity      int
	axes       bool // whether axes may follow the arguments
	broadcasts bool
	indices    []index // of a subscript
	hint       string  // for a call with the wrong number of arguments
	build      func(x []value) (value, error)
}

var functions = map[string]*function{
	"abs": opcode(program.Abs), "exp": opcode(program.Exp), "log": opcode(program.Log), "sqrt": opcode(program.Sqrt),
	"pow": opcode(program.Pow), "tanh": opcode(program.Tanh), "sigmoid": opcode(program.Sigmoid),
	"relu": opcode(program.ReLU), "lgamma": opcode(program.Lgamma),
	"minimum": opcode(program.Min), "maximum": opcode(program.Max), "where": opcode(program.Where),

	"softmax": ranked(1, value.Softmax), "log_softmax": ranked(1, value.LogSoftmax),
	"transpose": ranked(2, value.Transpose), "matmul": {arity: 2, build: matMul},

	"sum": reduction(value.Sum), "mean": reduction(value.Mean),
	"max": reduction(func(x value, axes ...int) value { return x.Extreme(program.Largest, axes...) }),
	"min": reduction(func(x value, axes ...int) value { return x.Extreme(program.Smallest, axes...) }),
}

var operators = map[string]*function{
	"+": opcode(program.Add), "-": opcode(program.Sub), "*": opcode(program.Mul), "/": opcode(program.Div),
	"<": opcode(program.Less), "<=": opcode(program.LessEqual), "==": opcode(program.Equal), "!=": opcode(program.NotEqual),

	">":  elementwise(2, func(x []value) value { return x[1].Less(x[0]) }),
	">=": elementwise(2, func(x []value) value { return autodiff.Apply(program.LessEqual, x[1], x[0]) }),
	"&&": elementwise(2, func(x []value) value { return truth(x[0]).Mul(truth(x[1])) }),
	"||": elementwise(2, func(x []value) value { return truth(truth(x[0]).Add(truth(x[1]))) }),
}

var prefixes = map[string]*function{
	"-": opcode(program.Neg),
	"+": elementwise(1, func(x []value) value { return x[0] }),
	"!": elementwise(1, func(x []value) value { return x[0].Equal(x[0].Const(0)) }),
}

func truth(x value) value { return x.NotEqual(x.Const(0)) }

func lookUp(name string) (*function, error) {
	if f, ok := functions[name]; ok {
		return f, nil
	}
	return nil, fmt.Errorf("%q is not a function; use one of %s", name, strings.Join(slices.Sorted(maps.Keys(functions)), ", "))
}

func opcode(code program.Opcode) *function {
	return elementwise(code.Arity(), func(x []value) value { return autodiff.Apply(code, x...) })
}

func elementwise(arity int, f func(x []value) value) *function {
	return &function{arity: arity, broadcasts: true, build: func(x []value) (value, error) {
		shapes := make([]tensor.Shape, len(x))
		for i := range x {
			shapes[i] = x[i].Shape
		}
		if _, err := tensor.Broadcast(shapes...); err != nil {
			return nil, err
		}
		return f(x), nil
	}}
}

// ranked is a function of one tensor that has at least rank axes.
func ranked(rank int, f func(value) value) *function {
	return &function{arity: 1, build: func(x []value) (value, error) {
		if len(x[0].Shape) < rank {
			return nil, fmt.Errorf("the argument has shape %v, but needs %d or more axes", x[0].Shape, rank)
		}
		return f(x[0]), nil
	}}
}

func matMul(x []value) (value, error) {
	a, b := x[0].Shape, x[1].Shape
	if len(a) < 2 || len(b) < 2 {
		return nil, fmt.Errorf("the shapes are %v and %v, but each needs 2 or more axes", a, b)
	}
	if a.Last() != b[len(b)-2] {
		return nil, fmt.Errorf("%v has %d columns but %v has %d rows; is a transpose missing?", a, a.Last(), b, b[len(b)-2])
	}
	if _, err := tensor.Broadcast(a[:len(a)-2], b[:len(b)-2]); err != nil {
		return nil, fmt.Errorf("before the matrices, %w", err)
	}
	return x[0].MatMul(x[1]), nil
}

var errNotAxis = errors.New("arguments after the first are axes, so they must be whole numbers; maximum and minimum compare two tensors")

// reduction is a function that reduces over the axes listed after its argument, or over all, and drops those axes.
func reduction(fold func(x value, axes ...int) value) *function {
	return &function{arity: 1, axes: true, hint: ", and then any axes", build: func(x []value) (value, error) {
		rank := len(x[0].Shape)
		var axes []int
		for _, arg := range x[1:] {
			written, ok := arg.Constant()
			if !ok || written != float32(int32(written)) {
				return nil, errNotAxis
			}
			axis := int(written)
			if axis < -rank || axis >= rank {
				return nil, fmt.Errorf("shape %v has no axis %d; to compare with a number, use maximum or minimum", x[0].Shape, axis)
			}
			if axis = (axis + rank) % rank; slices.Contains(axes, axis) {
				return nil, fmt.Errorf("axis %d is given twice", axis)
			}
			axes = append(axes, axis)
		}
		if axes == nil {
			axes = autodiff.Axes(0, rank)
		}
		var kept []int
		for axis, length := range x[0].Shape {
			if !slices.Contains(axes, axis) {
				kept = append(kept, length)
			}
		}
		return fold(x[0], axes...).Reshape(kept...), nil
	}}
}
