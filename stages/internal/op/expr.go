package op

import (
	"fmt"
	"slices"

	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

type expression struct {
	Value expr.Expr `spec:"value,required" doc:"An expression over the fields. It is stored in field, which may be new."`
	Target

	// These are set on the copy that a dataset uses.
	inputs []int
	result tensor.Type
}

func (e *expression) prepare(s site) bool {
	if len(e.Field) > 1 {
		s.compiler.Faults.Errorf(s.op.At("field"), "expr stores its value in one field; write one expr for each")
		return false
	}
	own := *e // The options can be shared by several datasets, whose fields differ.
	own.inputs, own.result = compileExpr(&e.Value, s.before, s.op.At("value"), s.compiler.Faults)
	s.step.op, s.step.inputs = &own, own.inputs
	return own.result.DType != tensor.Invalid
}

// CompileCondition compiles the condition of a filter into a chain that adds one field,
// which is zero where the condition fails.
func (c *Compiler) CompileCondition(condition *expr.Expr, at schema.Place) Chain {
	chain := Empty(c.Fields)
	if c.Fields == nil {
		return chain
	}
	e, output := &expression{Value: *condition}, sample.Field{Name: condition.String()}
	e.inputs, e.result = compileExpr(condition, c.Fields, at, c.Faults)
	if shape := e.result.Shape; slices.ContainsFunc(shape, func(n int) bool { return n != 1 }) {
		c.Faults.Errorf(at, "filter needs one answer for each sample, but this gives %v; reduce it, as in max(mask) > 0", shape)
	}
	chain.Out, chain.Kinds = append(slices.Clone(c.Fields), sample.Field{Name: output.Name, Type: e.result}), []string{"filter"}
	chain.steps = []step{{op: e, field: len(c.Fields), source: len(c.Fields), in: output, inputs: e.inputs}}
	return chain
}

// compileExpr finds the fields that e reads and the type that it gives. After a fault, there is no type.
func compileExpr(e *expr.Expr, fields []sample.Field, at schema.Place, faults *schema.Faults) (inputs []int, result tensor.Type) {
	var types []tensor.Type
	for _, name := range e.Names() {
		if i := sample.Index(fields, name); i < 0 {
			faults.Errorf(at, "there is no field %q%s", name, schema.Suggest(name, sample.Names(fields)))
		} else if fields[i].Type.DType != tensor.Invalid {
			inputs, types = append(inputs, i), append(types, fields[i].Type)
		}
	}
	if len(types) < len(e.Names()) {
		return nil, tensor.Type{}
	}
	result, err := resultType(e, types)
	if err != nil {
		faults.Errorf(at, "%v", err)
	}
	return inputs, result
}

// resultType compiles e with several lengths for the unknown axes. An axis of the result that differs between them is
// unknown too.
func resultType(e *expr.Expr, types []tensor.Type) (tensor.Type, error) {
	lengths := []int{5, 7}
	if reach, indexes := e.Reach(); indexes { // A slice grows with its axis until it has reached its bounds.
		lengths = []int{reach + 5, reach + 7, reach/2 + 1, max(reach-1, 1), 1}
	}
	var results []tensor.Type
	for i, length := range lengths {
		trial := slices.Clone(types)
		for j, t := range trial {
			for axis, n := range t.Shape {
				if n == tensor.Unknown {
					trial[j].Shape = trial[j].Shape.With(axis, length)
				}
			}
		}
		f, err := compileFor(e, trial)
		fixed := slices.EqualFunc(trial, types, tensor.Type.Equal)
		switch {
		case err != nil && fixed:
			return tensor.Type{}, err
		case err != nil && i >= 2: // The samples need not be so short.
			continue
		case err != nil:
			return tensor.Type{}, fmt.Errorf("%w (with %d for each axis whose length varies)", err, length)
		case fixed:
			return f.Type(), nil
		}
		results = append(results, f.Type())
	}
	result := results[0]
	for _, other := range results[1:] {
		for axis, n := range other.Shape {
			if n != result.Shape[axis] {
				result.Shape = result.Shape.With(axis, tensor.Unknown)
			}
		}
	}
	return result, nil
}

func compileFor(e *expr.Expr, types []tensor.Type) (*expr.Func, error) {
	f, err := e.Compile(func(name string) (tensor.Type, bool) { return types[slices.Index(e.Names(), name)], true })
	if err != nil {
		return nil, err
	}
	if err := checkSize(f.Type()); err != nil {
		return nil, fmt.Errorf("the expression %w", err)
	}
	return f, nil
}

func (e *expression) output(sample.Field) (tensor.Type, error) { return e.result, nil }

func (e *expression) newNode(sample.Field) node {
	return &exprNode{options: e, values: make([]tensor.Tensor, len(e.inputs))}
}

// exprNode computes the whole result as it binds, and compiles again for each size of its inputs.
type exprNode struct {
	precomputed
	buffer  sample.Buffer
	options *expression
	values  []tensor.Tensor
	latest  sizedExpr
	earlier sample.BySize[sizedExpr]
}

// sizedExpr is an expression that has been compiled for some types.
type sizedExpr struct {
	types  []tensor.Type
	runner *expr.Runner
}

// mostKeptValues is the size of the largest inputs whose runner is kept for later, since it holds memory of about that size.
const mostKeptValues = 1024

func (s sizedExpr) takes(values []tensor.Tensor) bool {
	return s.runner != nil && slices.EqualFunc(values, s.types, func(v tensor.Tensor, t tensor.Type) bool { return v.Equal(t) })
}

func (e *exprNode) bind(b binding) (err error) {
	size := 0
	for i, field := range e.options.inputs {
		e.values[i] = b.runner.fields[field].materialize()
		size += e.values[i].Shape.Size()
	}
	if !e.latest.takes(e.values) {
		e.latest = e.earlier.Get(size)
	}
	if !e.latest.takes(e.values) {
		if e.latest, err = e.compile(); err != nil {
			return err
		}
		if size <= mostKeptValues {
			e.earlier.Put(size, e.latest)
		}
	}
	b.out.Type = e.latest.runner.Type()
	e.latest.runner.Eval(e.buffer.Make(b.out.Type), e.values)
	e.set(b.out, e.buffer.Data)
	return nil
}

func (e *exprNode) compile() (s sizedExpr, _ error) {
	for _, v := range e.values {
		s.types = append(s.types, v.Type)
	}
	f, err := compileFor(&e.options.Value, s.types)
	if err != nil {
		return s, fmt.Errorf("does not fit this sample: %w", err)
	}
	for axis, n := range e.options.result.Shape {
		if got := f.Type().Shape; n != tensor.Unknown && n != got[axis] {
			return s, fmt.Errorf("gives %v for this sample, which is too short to give %v as longer ones do", got, e.options.result.Shape)
		}
	}
	s.runner = f.NewRunner()
	return s, nil
}
