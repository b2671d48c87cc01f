package op

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

func field(name string, value tensor.Tensor) sample.Field {
	return sample.Field{Name: name, Type: value.Type}
}

// load decodes ops that are written as the items of a YAML list.
func load(t *testing.T, ops string, faults *schema.Faults) []schema.Component[Op] {
	t.Helper()
	var spec struct {
		Ops []schema.Component[Op] `spec:"ops"`
	}
	path := filepath.Join(t.TempDir(), "ops.yaml")
	if err := os.WriteFile(path, []byte("ops: ["+ops+"]"), 0o666); err != nil {
		t.Fatal(err)
	}
	schema.Load(path, &spec, schema.Catalog{Registry()}, nil, faults)
	return spec.Ops
}

func compile(t *testing.T, ops string, fields ...sample.Field) (Chain, *Compiler) {
	t.Helper()
	c := &Compiler{Faults: new(schema.Faults), Fields: fields}
	return c.Compile(load(t, ops, c.Faults)), c
}

func mustCompile(t *testing.T, ops string, fields ...sample.Field) Chain {
	t.Helper()
	chain, c := compile(t, ops, fields...)
	if faults := c.Faults.Errors(); len(faults) > 0 {
		t.Fatal(ops, faults)
	}
	return chain
}

// runOnce passes one sample through a runner, and returns a copy of each field.
func runOnce(t *testing.T, runner *Runner, key random.Key, inputs ...tensor.Tensor) ([]tensor.Tensor, error) {
	var in sample.Sample
	for _, input := range inputs {
		in.Fields = append(in.Fields, sample.Buffer{Tensor: input})
	}
	values, err := runner.Bind(t.Context(), &in, key)
	var fields []tensor.Tensor
	for _, v := range values {
		out := tensor.New(v.DType, v.Shape...)
		v.WriteTo(out.Data)
		fields = append(fields, out)
	}
	return fields, err
}

// run passes the same inputs through a chain as n samples, and checks each result against the type that was promised.
func run(t *testing.T, chain Chain, eager bool, n int, inputs ...tensor.Tensor) (samples [][]tensor.Tensor) {
	t.Helper()
	runner := chain.NewRunner(eager)
	for i := range n {
		fields, err := runOnce(t, runner, random.Seed(0).With(i), inputs...)
		if err != nil {
			t.Fatal(chain.Kinds, err)
		}
		for j, got := range fields {
			promised := chain.Out[j].Type
			if got.DType != promised.DType || !slices.EqualFunc(got.Shape, promised.Shape, func(g, p int) bool { return g == p || p == tensor.Unknown }) {
				t.Fatalf("%v gave %v, but promised %v", chain.Kinds, got.Type, promised)
			}
		}
		samples = append(samples, fields)
	}
	return samples
}

// apply returns what ops make of one tensor, as each of n samples.
func apply(t *testing.T, ops string, in tensor.Tensor, n int) (results []tensor.Tensor) {
	t.Helper()
	for _, fields := range run(t, mustCompile(t, ops, field("x", in)), false, n, in) {
		results = append(results, fields[0])
	}
	return results
}

// noise returns whole numbers below 128, which every numeric type holds exactly.
func noise(dtype tensor.DType, shape ...int) tensor.Tensor {
	t := tensor.New(tensor.Uint8, shape...)
	for i := range t.Data {
		t.Data[i] = byte(random.Seed(1).Uint64(i) % 128)
	}
	return t.As(dtype)
}

func floats(t tensor.Tensor) []float32 { return t.As(tensor.Float32).Float32s() }

func near(a, b []float32, tolerance float32) bool {
	return slices.EqualFunc(a, b, func(x, y float32) bool { return x-y <= tolerance && y-x <= tolerance })
}
