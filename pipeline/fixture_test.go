package pipeline_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// project is a folder with a spec in it.
type project struct {
	*testing.T
	dir    string
	device string
}

func newProject(t *testing.T, spec string) project {
	t.Helper()
	p := project{t, t.TempDir(), "cpu"}
	p.check(os.WriteFile(p.path("spec.yaml"), []byte(spec), 0o666))
	return p
}

func (p project) path(names ...string) string { return filepath.Join(p.dir, filepath.Join(names...)) }

func (p project) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// array writes NAME.npy.
func (p project) array(name string, t tensor.Tensor) {
	p.Helper()
	file, err := os.Create(p.path(name + ".npy"))
	p.check(err)
	p.check(npy.Write(file, t))
	p.check(file.Close())
}

func (p project) compile(set ...string) *pipeline.Plan {
	p.Helper()
	plan, err := pipeline.Compile(p.path("spec.yaml"), pipeline.Options{Set: set, Device: p.device})
	p.check(err)
	return plan
}

// result is a run that has ended.
type result struct {
	project
	*pipeline.Summary
}

func (p project) run(set ...string) result {
	p.Helper()
	return p.runWith(pipeline.RunOptions{Out: filepath.Join(p.TempDir(), "run")}, set...)
}

func (p project) runWith(o pipeline.RunOptions, set ...string) result {
	p.Helper()
	summary, err := p.compile(set...).Run(p.Context(), o)
	p.check(err)
	return result{project{p.T, summary.Dir, "cpu"}, summary}
}

func (p project) read(name string) string {
	p.Helper()
	text, err := os.ReadFile(p.path(name))
	p.check(err)
	return string(text)
}

func (p project) tensors(name string) map[string][]float32 {
	p.Helper()
	file, err := safetensors.Open(p.path(name))
	p.check(err)
	defer file.Close()
	tensors := map[string][]float32{}
	for _, name := range file.Names() {
		t, err := file.Read(name)
		p.check(err)
		tensors[name] = t.As(tensor.Float32).Float32s()
	}
	return tensors
}

func (p project) weights() map[string][]float32 { return p.tensors("weights.safetensors") }

// column gives one key of each line of metrics.jsonl that has it.
func (p project) column(key string) (values []float64) {
	p.Helper()
	for line := range strings.Lines(p.read("metrics.jsonl")) {
		var metrics pipeline.Metrics
		p.check(json.Unmarshal([]byte(line), &metrics))
		if value, ok := metrics.Get(key); ok {
			values = append(values, value)
		}
	}
	return values
}

func (r result) metric(name string) float64 {
	r.Helper()
	value, ok := r.Metrics.Get(name)
	if !ok {
		r.Fatalf("there is no %s among %v", name, r.Metrics)
	}
	return value
}

func near[F float32 | float64](got, want []F, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(g, w F) bool {
		return math.Abs(float64(g-w)) <= tolerance*max(1, math.Abs(float64(w)))
	})
}

func (r result) wantWeightsNear(other result, tolerance float64) {
	r.Helper()
	got := r.weights()
	for name, want := range other.weights() {
		if !near(got[name], want, tolerance) {
			r.Errorf("%s is %.6v, want %.6v", name, got[name][:min(len(want), 6)], want[:min(len(want), 6)])
		}
	}
}

func (r result) wantSameBits(other result) {
	r.Helper()
	for _, name := range []string{"weights.safetensors", "metrics.jsonl"} {
		if r.read(name) != other.read(name) {
			r.Errorf("%s differs", name)
		}
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

// segmenter has all that makes results hard to repeat: shuffling, augmentation, dropout, batch statistics, skip
// connections and a short last batch.
const segmenter = `
seed: 5
vars: {batch: 4}
data:
  train:
    source: {shapes: {count: 22, size: 16}}
    stages:
      - shuffle
      - map:
          - rescale: 1/255
          - random_flip: {field: [image, mask]}
          - random_brightness: 0.1
      - batch: $batch
      - prefetch_to_device
  validation:
    source: {shapes: {count: 7, size: 16}}
    stages: [{map: [{rescale: 1/255}]}, {batch: 2}]
model:
  layers:
    - unet: {name: net, classes: 10, filters: [4, 8], padding: same, dropout: 0.2, norm: batch}
loss: dice_ce
metrics: [accuracy, iou]
optimizer: {sgd: {learning_rate: 0.05, momentum: 0.5, clip_norm: 1}}
train: {epochs: 2}
`
