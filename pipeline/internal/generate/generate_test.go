package generate

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/internal/tokenizer"
	"github.com/pipe/pipe/pipeline/internal/model"
	"github.com/pipe/pipe/schema"
)

// sampleLength is greater than leastWindow, so that the window grows.
const sampleLength = 70

// newJob puts layers between an embedding and a head. Its weights are random, and large enough that every one matters.
func newJob(t *testing.T, layers string, tokens *tokenizer.Tokenizer) (Job, error) {
	t.Helper()
	text := fmt.Sprintf("{parameters: {table: {shape: [%d, 8]}, gain: {shape: [8]}}, layers: [{embedding: {name: in, vocabulary: %d, size: 8}}, %s]}",
		sampleLength, tokens.Size(), strings.ReplaceAll(layers, "HEAD", "{dense: {tie: in}}"))
	var spec model.Spec
	var faults schema.Faults
	schema.LoadText("spec.yaml", []byte(text), &spec, schema.Catalog{model.Kinds}, nil, &faults)
	network := model.New(&spec, 0, nil, &faults)
	set, err := devices.Open(devices.Config{Kind: devices.CPU, Count: 1, Threads: 1})
	if err != nil || len(faults.Errors()) > 0 {
		t.Fatal(err, faults.Errors())
	}
	t.Cleanup(func() { _ = set.Close() })

	j := Job{Tokenizer: tokens, Device: set[0].(device.Device), Log: hclog.NewNullLogger()}
	j.Load = func(store func(*model.Weight, tensor.Tensor) error) error {
		for _, w := range network.Weights {
			values := tensor.New(tensor.Float32, w.Shape...)
			for i := range values.Float32s() {
				values.Float32s()[i] = 1.5 * (random.Seed(1).Named(w.Name).Float32(i) - 0.5)
			}
			if err := store(w, values); err != nil {
				return err
			}
		}
		return nil
	}
	sequence := tensor.Type{DType: tensor.Int32, Shape: tensor.Shape{sampleLength}}
	j.Model, err = NewModel(network, map[string]tensor.Type{"x": sequence, "y": sequence, present: sequence}, tokens.Size())
	return j, err
}

func letters() *tokenizer.Tokenizer {
	tokens, _ := tokenizer.Characters("abcdefghijk")
	return tokens
}

func TestCachedScoresEqualUncachedOnes(t *testing.T) {
	for _, layers := range []string{
		"HEAD",
		"position_embedding, {transformer: {depth: 2, heads: 2, causal: true, dropout: 0.5}}, HEAD",
		"{transformer: {depth: 2, heads: 4, kv_heads: 2, causal: true, rope: 100, norm: rms, mask: present}}, HEAD",
		"{expr: {name: keep, value: x > 3}}, {attention: {input: in, heads: 1, causal: true, mask: keep}}, HEAD",
		"{dense: 3}, {attention: {heads: 1, causal: true, context: in, head_size: 2, rope: 10}}, {dense: 8}, HEAD",
		"{attention: {name: a, heads: 2, causal: true}}, {attention: {name: unused, heads: 1, mask: y}}, " +
			"{expr: {name: b, value: 'softmax(a * gain)[..., 1:5] / max(abs(in), -1)[..., None]'}}, {concat: [b, b]}, HEAD",
	} {
		j, err := newJob(t, layers, letters())
		if err != nil || j.Model.uncached != "" {
			t.Fatalf("%s: got %v, and %q cannot be cached", layers, err, j.Model.uncached)
		}
		cached, err := j.newPredictor(t.Context(), sampleLength)
		if err != nil {
			t.Fatal(err)
		}
		plain := *j.Model
		plain.uncached, j.Model = "all", &plain
		whole, err := j.newPredictor(t.Context(), sampleLength)
		if err != nil {
			t.Fatal(err)
		}
		var tokens []int32
		for i := range sampleLength + 3 {
			if tokens = append(tokens, int32(random.Seed(2).Uint64(i)%11)); i < 4 {
				continue
			}
			text := tokens[max(len(tokens)-sampleLength, 0):]
			got, err := cached.next(t.Context(), text)
			want, _ := whole.next(t.Context(), text)
			if err != nil || !slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 2e-5 }) {
				t.Fatalf("%s: after %d tokens got %v, %v; want %v", layers, len(tokens), got, err, want)
			}
		}
	}
}

func TestOtherCausalModelsRunWithoutACache(t *testing.T) {
	for layers, want := range map[string]string{
		"{expr: in + table}, HEAD": "expr_0",
		"{expr: 'in[:, :1] * 0'}, {expr: 'in[:, :-1]'}, {concat: {inputs: [expr_0, expr_1], axis: 0}}, HEAD": "expr_0",
		"{reshape: [70, 2, 4]}, {reshape: [70, 8]}, HEAD":                                                    "reshape_0",
		"{reshape: [2, -1]}, {reshape: [-1, 8]}, HEAD":                                                       "reshape_0",
	} {
		j, err := newJob(t, layers, letters())
		if err != nil || j.Model.uncached != want {
			t.Fatalf("%s: got %v, and %q cannot be cached; want %q", layers, err, j.Model.uncached, want)
		}
		if text, err := j.Run(t.Context(), Options{Prompt: "ab", Tokens: 80}); err != nil || len(text.Text) != 82 {
			t.Errorf("%s: got %v, %v", layers, text, err)
		}
	}
}

func TestModelsThatCannotWriteAreRefused(t *testing.T) {
	for layers, want := range map[string]string{
		"{transformer: {depth: 1, heads: 1}}, HEAD":                                                               "transformer_0.0.attention.heads is not causal",
		"{expr: 'in - mean(in, 1)[:, None]'}, HEAD":                                                               "make expr_0 and the layers after it read only earlier positions",
		"{permute: [1, 0]}, {activation: softmax}, {permute: [1, 0]}, HEAD":                                       "sees later tokens",
		"{expr: 'matmul(matmul(in, transpose(in)), in)'}, HEAD":                                                   "sees later tokens",
		"{reshape: [1, -1, 8]}, {avg_pool2d: {size: [1, 3], stride: 1, padding: same}}, {reshape: [-1, 8]}, HEAD": "sees later tokens",
		"global_avg_pool1d, HEAD":                                                                                 "the model's output is [11], but a language model gives [70, 11]",
		"{dense: 3}":                                                                                              "the model's output is [70, 3]",
		"{attention: {heads: 1, causal: true, mask: y}}, HEAD":                                                    `reads the fields ["x" "y"]`,
		"HEAD, {expr: log(dense_0 - 100)}":                                                                        "NaN or infinity",
	} {
		j, err := newJob(t, layers, letters())
		if err == nil {
			_, err = j.Run(t.Context(), Options{Prompt: "ab", Tokens: 1})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", layers, err, want)
		}
	}
}

type pieces []string

func (p *pieces) Write(text []byte) (int, error) {
	*p = append(*p, string(text))
	return len(text), nil
}

func TestTheStreamHasWholeCharacters(t *testing.T) {
	j, _ := newJob(t, "HEAD", tokenizer.Bytes())
	var stream pieces
	text, err := j.Run(t.Context(), Options{Prompt: "é", Tokens: 500, Temperature: 5, Stream: &stream})
	if err != nil {
		t.Fatal(err)
	}
	if want := "é" + j.Tokenizer.Decode(text.Tokens); len(text.Tokens) != 500 || text.Text != want || strings.Join(stream, "") != want {
		t.Errorf("got %q in the pieces %q, want %q", text.Text, stream, want)
	}
	if len(stream) < 400 || slices.ContainsFunc(stream, func(piece string) bool { return !utf8.ValidString(piece) }) {
		t.Errorf("the pieces are %q", stream)
	}
}

func TestSpecialTokensStartAndEndAText(t *testing.T) {
	words, err := tokenizer.Parse([]byte(`{"pre_tokenizer": {"type": "Whitespace"},
		"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
		"model": {"type": "WordPiece", "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "a": 3, "b": 4, "c": 5}},
		"added_tokens": [{"content": "[CLS]"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	j, _ := newJob(t, "position_embedding, {transformer: {depth: 1, heads: 2, causal: true}}, HEAD", words)
	for seed := range int64(5) {
		j.Specials = false
		spelled, err := j.Run(t.Context(), Options{Prompt: "[CLS] a", Tokens: 200, Temperature: 2, Seed: seed})
		if err != nil {
			t.Fatal(err)
		}
		j.Specials = true
		text, err := j.Run(t.Context(), Options{Prompt: "a", Tokens: 200, Temperature: 2, Seed: seed})
		want := spelled.Tokens[:slices.Index(spelled.Tokens, 2)+1]
		if err != nil || !slices.Equal(text.Tokens, want) || text.Text != words.Decode(append([]int32{3}, want[:len(want)-1]...)) {
			t.Errorf("got %v, %v; want the tokens %v", text, err, want)
		}
	}
}

func TestTokensAreDrawnByTheirProbabilities(t *testing.T) {
	probabilities := []float32{0.1, 0.4, 0, 0.2, 0.3}
	var logits []float32
	for _, p := range probabilities {
		logits = append(logits, float32(math.Log(float64(p)))+7)
	}
	for _, c := range []struct {
		sampler sampler
		scores  []float32
		want    []int // in 210 draws
	}{
		{sampler{temperature: 1}, logits, []int{21, 84, 0, 42, 63}},
		{sampler{temperature: 1, probabilities: true}, probabilities, []int{21, 84, 0, 42, 63}},
		{sampler{temperature: 0.5}, logits, []int{7, 112, 0, 28, 63}},
		{sampler{temperature: 1, topK: 2}, logits, []int{0, 120, 0, 0, 90}},
		{sampler{temperature: 1e-300, topK: 9}, logits, []int{0, 210, 0, 0, 0}},
		{sampler{temperature: 0}, logits, []int{0, 210, 0, 0, 0}},
	} {
		got, s := make([]int, len(logits)), c.sampler
		for i := range 210 {
			token, err := s.draw(c.scores, (float64(i)+0.5)/210)
			if err != nil {
				t.Fatal(err)
			}
			got[token]++
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v draws %v, want %v", c.sampler, got, c.want)
		}
	}
}
