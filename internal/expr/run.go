package expr

import (
	"context"
	"fmt"

	"github.com/pipe/pipe/internal/autodiff"
	"github.com/pipe/pipe/internal/executor"
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/team"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/program/passes"
	"github.com/pipe/pipe/internal/tensor"
)

// Func is an expression compiled for inputs of fixed types.
type Func struct {
	program    *program.Program
	inputs     []program.Value
	inputBytes int
}

// Compile fixes the type of each of e's Names.
func (e *Expr) Compile(typeOf func(name string) (tensor.Type, bool)) (*Func, error) {
	f, g := &Func{}, autodiff.New()
	leaves := make([]*autodiff.Node, len(e.names))
	for i, name := range e.names {
		t, ok := typeOf(name)
		if !ok {
			return nil, fmt.Errorf("nothing is named %q", name)
		}
		if err := t.Check(); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if t.Shape.Size() == 0 {
			return nil, fmt.Errorf("%s has shape %v, and so no values", name, t.Shape)
		}
		buffer := &program.Buffer{Name: name, Region: program.Input, DType: t.DType, Len: t.Shape.Size(), Offset: f.inputBytes}
		f.inputs = append(f.inputs, program.Value{Buffer: buffer, Shape: t.Shape})
		f.inputBytes += tensor.Align(t.Bytes())
		leaves[i] = g.Leaf(f.inputs[i])
	}
	result, err := e.Build(g, leaves)
	if err != nil {
		return nil, err
	}
	f.program = g.Lower(e.String(), result)
	passes.Optimize(f.program, passes.Options{Target: executor.Target()})
	return f, nil
}

// Type is the type of the result, which is Float32.
func (f *Func) Type() tensor.Type { return f.program.Outputs[0].Type() }

// Runner evaluates a Func on one goroutine.
type Runner struct {
	compiled   *Func
	executable *executor.Executable
	regions    [program.Regions][]byte
	scratch    []byte
}

// Type is the type of the result.
func (r *Runner) Type() tensor.Type { return r.compiled.Type() }

// NewRunner allocates all that evaluating f needs.
func (f *Func) NewRunner() *Runner {
	executable, err := executor.Load(f.program, team.New(1), isa.Best())
	if err != nil {
		panic(err) // The executor runs every op that an expression can hold.
	}
	r := &Runner{compiled: f, executable: executable, scratch: tensor.Alloc(executable.ScratchBytes())}
	r.regions[program.Input] = tensor.Alloc(f.inputBytes)
	r.regions[program.Arena] = tensor.Alloc(f.program.ArenaBytes)
	return r
}

// Eval stores the result in dst. The inputs are in the order of the expression's Names.
func (r *Runner) Eval(dst tensor.Tensor, inputs []tensor.Tensor) {
	for i, input := range inputs {
		copy(r.compiled.inputs[i].In(&r.regions).Data, input.Data)
	}
	_ = r.executable.Run(context.Background(), &r.regions, r.scratch) // Only a context that ends makes it fail.
	tensor.Convert(dst, r.compiled.program.Outputs[0].In(&r.regions))
}
