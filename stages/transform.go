package stages

import (
	"context"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Transform applies ops to one field outside any dataset, such as a model's output. One goroutine uses it at a time.
type Transform struct {
	chain  op.Chain
	key    random.Key
	runner *op.Runner
	in     sample.Sample
	out    sample.Buffer
}

// CompileOps checks ops for a field that holds one sample of type t. After an error it returns nil.
func CompileOps(ops Ops, field string, t tensor.Type, env Env, faults *schema.Faults) *Transform {
	before := len(faults.Errors())
	c := op.Compiler{Faults: faults, Fields: []sample.Field{{Name: field, Type: t}}}
	chain := c.Compile(ops)
	for _, m := range c.Moments {
		faults.Errorf(m.Place, "there is nothing to measure %q on; give normalize a mean and a std", field)
	}
	if len(faults.Errors()) > before || c.Failed() {
		return nil
	}
	c.WarnOfUnusedInto(chain, ops)
	key := random.Seed(env.Seed).Named(env.Name).Named(field)
	return &Transform{chain: chain, key: key, runner: chain.NewRunner(false), in: sample.Sample{Fields: make([]sample.Buffer, 1)}}
}

// Type is the type of the results. An axis is tensor.Unknown if its length may vary.
func (t *Transform) Type() tensor.Type { return t.chain.Out[0].Type }

// Apply gives the result for one sample, whose index any random draws depend on. It is valid until the next call.
func (t *Transform) Apply(ctx context.Context, index int, value tensor.Tensor) (tensor.Tensor, error) {
	t.in.Fields[0].Borrow(value)
	values, err := t.runner.Bind(ctx, &t.in, t.key.With(index))
	if err != nil {
		return tensor.Tensor{}, err
	}
	result := t.out.Make(values[0].Type)
	values[0].WriteTo(result.Data)
	return result, nil
}
