package op

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages/internal/sample"
)

// swap exchanges two fields.
type swap struct{}

func (swap) Output(in []sample.Field) ([]tensor.Type, error) {
	if len(in) != 2 {
		return nil, errors.New("needs two fields")
	}
	return []tensor.Type{in[1].Type, in[0].Type}, nil
}

func (swap) Apply(dst, src []tensor.Tensor) error {
	copy(dst[0].Data, src[1].Data)
	copy(dst[1].Data, src[0].Data)
	return nil
}

// draw puts one random number in all of its fields. It promises one value for each, whatever their length.
type draw struct{}

func (draw) Output(in []sample.Field) (out []tensor.Type, _ error) {
	for _, f := range in {
		out = append(out, tensor.Type{DType: tensor.Float32, Shape: tensor.Shape{max(f.Type.Shape[0], 1)}})
	}
	return out, nil
}

func (draw) Apply(dst, _ []tensor.Tensor, random *rand.Rand) error {
	value := random.Float32()
	for _, field := range dst {
		field.Float32s()[0] = value
	}
	return nil
}

func compileCustom(ops string, fields ...sample.Field) (Chain, []schema.Fault) {
	var spec struct {
		Ops []schema.Component[Op] `spec:"ops"`
	}
	c, custom := &Compiler{Faults: new(schema.Faults), Fields: fields}, []schema.Kind[Op]{{Name: "swap", New: NewJoint[swap]}, {Name: "draw", New: NewRandom[draw]}}
	schema.LoadText("ops.yaml", []byte("ops: ["+ops+"]"), &spec, schema.Catalog{Registry(), schema.Registry[Op]{Kinds: custom}}, nil, c.Faults)
	return c.Compile(spec.Ops), c.Faults.Errors()
}

func TestAJointOpSeesAllOfItsFieldsAsTheyWere(t *testing.T) {
	a, b := tensor.Of([]float32{1, 2}, 2), tensor.Of([]uint8{3, 4, 5}, 3)
	varying := sample.Field{Name: "b", Type: tensor.Type{DType: tensor.Uint8, Shape: tensor.Shape{tensor.Unknown}}}
	chain, faults := compileCustom("rescale: {scale: 10, field: a}, swap: {field: [b, a]}, rescale: {scale: 2, field: b}", field("a", a), varying)
	if faults != nil {
		t.Fatal(faults)
	}
	for i, want := range [][]float32{{3, 4, 5}, {20, 40}} {
		only, _ := chain.Only(i)
		for _, c := range []Chain{chain, only} {
			if got, err := runOnce(t, c.NewRunner(false), 0, a, b); err != nil || !slices.Equal(floats(got[i]), want) {
				t.Errorf("field %d is not %v: got %v, with the error %v", i, want, got, err)
			}
		}
	}
}

func TestARandomOpsDrawsDependOnlyOnTheSampleAndTheOp(t *testing.T) {
	x := tensor.Of([]float32{0}, 1)
	chain, _ := compileCustom("draw: {field: [a, b]}, draw: {field: c}", field("a", x), field("b", x), field("c", x))
	seen := map[float32]bool{}
	for i, got := range run(t, chain, false, 20, x, x, x) {
		again, err := runOnce(t, chain.NewRunner(true), random.Seed(0).With(i), x, x, x)
		if err != nil || floats(again[0])[0] != floats(got[1])[0] {
			t.Fatalf("sample %d differs on another worker, or fails with %v", i, err)
		}
		seen[floats(got[0])[0]], seen[floats(got[2])[0]] = true, true
	}
	if len(seen) != 40 {
		t.Errorf("two ops drew %d different numbers for 20 samples", len(seen))
	}
	runner, in := chain.NewRunner(false), sample.Sample{Fields: []sample.Buffer{{Tensor: x}, {Tensor: x}, {Tensor: x}}}
	if count := testing.AllocsPerRun(5, func() { _, _ = runner.Bind(t.Context(), &in, 0) }); count > 0 {
		t.Errorf("a sample allocates %v times", count)
	}
}

func TestAJointOpsMistakesAreReportedOnce(t *testing.T) {
	x := tensor.Of([]float32{0, 0}, 2)
	for ops, want := range map[string]string{"swap: {field: [a, b, c]}": "swap needs two fields", "swap: {field: [a, d]}": `no field "d"`, "swap: {field: [a, a]}": "twice"} {
		if _, faults := compileCustom(ops, field("a", x), field("b", x), field("c", x)); len(faults) != 1 || !strings.Contains(faults[0].Message, want) {
			t.Errorf("%s gives %v", ops, faults)
		}
	}
	chain, _ := compileCustom("draw", sample.Field{Name: "a", Type: tensor.Type{DType: tensor.Float32, Shape: tensor.Shape{tensor.Unknown}}})
	if _, err := runOnce(t, chain.NewRunner(false), 0, x); err == nil || !strings.Contains(err.Error(), "but gave float32 [1] for all samples") {
		t.Errorf("a broken promise gives the error %v", err)
	}
}
