package expr_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/expr"
	"github.com/pipe/pipe/internal/tensor"
)

var fields = map[string]tensor.Tensor{
	"m":        tensor.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3),
	"v":        tensor.Of([]uint8{1, 0, 2}, 3),
	"type":     tensor.Of([]int64{7}),
	"net.head": tensor.Of([]float64{-2}),
}

func evaluate(text string) (tensor.Tensor, error) {
	e, err := expr.Parse(text)
	if err != nil {
		return tensor.Tensor{}, err
	}
	f, err := e.Compile(func(name string) (tensor.Type, bool) {
		t, ok := fields[name]
		return t.Type, ok
	})
	if err != nil {
		return tensor.Tensor{}, err
	}
	var inputs []tensor.Tensor
	for _, name := range e.Names() {
		inputs = append(inputs, fields[name])
	}
	result := tensor.New(tensor.Float32, f.Type().Shape...)
	f.NewRunner().Eval(result, inputs)
	return result, nil
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		text  string
		shape tensor.Shape
		want  []float32
	}{
		{"1 + 2 * 3 - 4 / 8", nil, []float32{6.5}},
		{"8 - 2 - 1", nil, []float32{5}},
		{"type / 2", nil, []float32{3.5}},
		{"1_000 + 1e-1 + .5", nil, []float32{1000.6}},
		{"net.head<-1", nil, []float32{1}},
		{"1 < 2 == 1", nil, []float32{1}},
		{"1 || 0 && 0", nil, []float32{1}},
		{"-type * -1", nil, []float32{7}},
		{"v", tensor.Shape{3}, []float32{1, 0, 2}},
		{"!v + (v && 3)", tensor.Shape{3}, []float32{1, 1, 1}},
		{"where(v, m, -1)", tensor.Shape{2, 3}, []float32{1, -1, 3, 4, -1, 6}},
		{"pow(net.head, 2) + pow(net.head, 3)", nil, []float32{-4}},
		{"minimum(m, 2) >= maximum(v, 2)", tensor.Shape{2, 3}, []float32{0, 1, 1, 1, 1, 1}},
		{"sum(m) + mean(m, 0, 1)", nil, []float32{24.5}},
		{"max(m, -1) - min(m, 1)", tensor.Shape{2}, []float32{2, 2}},
		{"matmul(m, transpose(m))", tensor.Shape{2, 2}, []float32{14, 32, 32, 77}},
		{"sum(softmax(m), 1)", tensor.Shape{2}, []float32{1, 1}},
		{"m[1]", tensor.Shape{3}, []float32{4, 5, 6}},
		{"-m[-1, 1 + 1]", nil, []float32{-6}},
		{"m[:, 0]", tensor.Shape{2}, []float32{1, 4}},
		{"m[:, 1:] - m[:, :-1:1]", tensor.Shape{2, 2}, []float32{1, 1, 1, 1}},
		{"m[-9:9, 1:-1]", tensor.Shape{2, 1}, []float32{2, 5}},
		{"m[..., 2]", tensor.Shape{2}, []float32{3, 6}},
		{"v[::, None] * (m + 1)[0][None, :2]", tensor.Shape{3, 2}, []float32{2, 3, 0, 0, 4, 6}},
		{"transpose(m)[2, ..., None]", tensor.Shape{2, 1}, []float32{3, 6}},
		{"lgamma(v + 3)", tensor.Shape{3}, []float32{1.7917595, 0.6931472, 3.1780539}},
	} {
		got, err := evaluate(c.text)
		near := func(a, b float32) bool { return math.Abs(float64(a-b)) <= 1e-6*max(1, math.Abs(float64(b))) }
		if err != nil || !got.Shape.Equal(c.shape) || !slices.EqualFunc(got.Float32s(), c.want, near) {
			t.Errorf("%s = %v %v, %v; want %v %v", c.text, got.Shape, got.Float32s(), err, c.shape, c.want)
		}
	}
}

var mistakes = map[string]string{
	"":                        "ends where it needs a number",
	"m ** 2":                  "write pow(a, b)",
	"m and v":                 "write &&",
	"m[]":                     `unexpected "]" at character 3`,
	"m[0":                     `ends where it needs "," or "]"`,
	"m[2]":                    "on axis 0 of shape [2, 3], there is no index 2; use one from -2 to 1",
	"m[0, 0, 0]":              "more indices than shape [2, 3] has axes",
	"m[:, ::2]":               "only a step of 1",
	"m[:, 2:1]":               "the slice is empty",
	"m[v]":                    "indices must be whole numbers",
	"m[0.5]":                  "indices must be whole numbers",
	"m[..., ...]":             "only one ellipsis",
	"(m":                      `ends where it needs ")"`,
	"2m":                      "expected an operator",
	"sine(m)":                 `"sine" is not a function`,
	"pow(m)":                  "pow takes 2",
	"1e99":                    "too large",
	"max(m, v)":               "maximum and minimum compare two tensors",
	"sum(m, 2)":               "has no axis 2",
	"sum(m, 1, -1)":           "axis 1 is given twice",
	"1 + matmul(m, m)":        "in matmul(m, m), [2, 3] has 3 columns",
	"transpose(m) + v":        "do not broadcast",
	"softmax(type)":           "needs 1 or more axes",
	"missing":                 `nothing is named "missing"`,
	strings.Repeat("(", 5000): "more than 4096 parts",
}

func TestMistakesAreExplained(t *testing.T) {
	for text, want := range mistakes {
		if _, err := evaluate(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got error %v, want %q", text, err, want)
		}
	}
}

func FuzzEvaluate(f *testing.F) {
	for text := range mistakes {
		f.Add(text)
	}
	f.Add("log_softmax(matmul(m + v, transpose(m)) / max(abs(m))) > type || !net.head")
	f.Fuzz(func(t *testing.T, text string) {
		if result, err := evaluate(text); err == nil && len(result.Data) != result.Bytes() {
			t.Errorf("%s gives %d bytes for %v", text, len(result.Data), result.Type)
		}
	})
}
