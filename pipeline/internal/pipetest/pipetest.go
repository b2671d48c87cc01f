// Package pipetest runs small specs in temporary folders, for the tests of the packages that carry out commands.
package pipetest

import (
	"encoding/json"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/format/picture"
	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/folder"
)

// Project is a folder with a spec.yaml in it. Its methods fail the test on any error.
type Project struct {
	T      *testing.T
	dir    string
	Device string // the kind to run on
}

// At stands for a folder that is there already.
func At(t *testing.T, dir string) Project { return Project{T: t, dir: dir, Device: "cpu"} }

// New writes a spec into a new folder.
func New(t *testing.T, spec string) Project {
	t.Helper()
	p := At(t, t.TempDir())
	p.Check(os.WriteFile(p.Path("spec.yaml"), []byte(spec), 0o666))
	return p
}

// Path gives the path of a file in the folder.
func (p Project) Path(names ...string) string { return filepath.Join(p.dir, filepath.Join(names...)) }

// Check ends the test if there is an error.
func (p Project) Check(err error) {
	p.T.Helper()
	if err != nil {
		p.T.Fatal(err)
	}
}

// Write writes a file.
func (p Project) Write(name, text string) {
	p.T.Helper()
	p.Check(os.WriteFile(p.Path(name), []byte(text), 0o666))
}

// Array writes NAME.npy.
func (p Project) Array(name string, t tensor.Tensor) {
	p.T.Helper()
	file, err := os.Create(p.Path(name + ".npy"))
	p.Check(err)
	p.Check(npy.Write(file, t))
	p.Check(file.Close())
}

// Picture writes a PNG, and any folders above it.
func (p Project) Picture(name string, t tensor.Tensor) {
	p.T.Helper()
	p.Check(folder.Write(p.Path(name), func(w io.Writer) error { return picture.WritePNG(w, t) }))
}

// Compile compiles the spec with overrides.
func (p Project) Compile(set ...string) *pipeline.Plan {
	p.T.Helper()
	plan, err := pipeline.Compile(p.Path("spec.yaml"), pipeline.Options{Set: set, Device: p.Device})
	p.Check(err)
	return plan
}

// Explain plans a run of the spec with overrides.
func (p Project) Explain(set ...string) *pipeline.Explanation {
	p.T.Helper()
	e, err := p.Compile(set...).Explain(p.T.Context(), false)
	p.Check(err)
	return e
}

// LoadArray reads a .npy file.
func (p Project) LoadArray(name string) tensor.Tensor {
	p.T.Helper()
	file := strings.NewReader(p.Read(name))
	header, err := npy.ReadHeader(file)
	p.Check(err)
	data, err := io.ReadAll(file)
	p.Check(err)
	return tensor.Tensor{Type: header.Type, Data: data}
}

// Result is a run that has ended: its folder, and its summary.
type Result struct {
	Project
	*pipeline.Summary
}

// Run runs the spec with overrides, in a new folder.
func (p Project) Run(set ...string) Result {
	p.T.Helper()
	return p.RunWith(pipeline.RunOptions{Out: filepath.Join(p.T.TempDir(), "run")}, set...)
}

// RunWith is Run with options.
func (p Project) RunWith(o pipeline.RunOptions, set ...string) Result {
	p.T.Helper()
	summary, err := p.Compile(set...).Run(p.T.Context(), o)
	p.Check(err)
	return Result{At(p.T, summary.Dir), summary}
}

// Read gives the contents of a file.
func (p Project) Read(name string) string {
	p.T.Helper()
	text, err := os.ReadFile(p.Path(name))
	p.Check(err)
	return string(text)
}

// Tensors reads a safetensors file.
func (p Project) Tensors(name string) map[string][]float32 {
	p.T.Helper()
	file, err := safetensors.Open(p.Path(name))
	p.Check(err)
	defer file.Close()
	tensors := map[string][]float32{}
	for _, name := range file.Names() {
		t, err := file.Read(name)
		p.Check(err)
		tensors[name] = t.As(tensor.Float32).Float32s()
	}
	return tensors
}

// Weights reads a run's final weights.
func (p Project) Weights() map[string][]float32 { return p.Tensors("weights.safetensors") }

// Column gives one key of each line of metrics.jsonl that has it.
func (p Project) Column(key string) (values []float64) {
	p.T.Helper()
	for line := range strings.Lines(p.Read("metrics.jsonl")) {
		var metrics pipeline.Metrics
		p.Check(json.Unmarshal([]byte(line), &metrics))
		if value, ok := metrics.Get(key); ok {
			values = append(values, value)
		}
	}
	return values
}

// Metric gives the last value of a metric.
func (r Result) Metric(name string) float64 {
	r.T.Helper()
	value, ok := r.Metrics.Get(name)
	if !ok {
		r.T.Fatalf("there is no %s among %v", name, r.Metrics)
	}
	return value
}

// Near reports whether numbers agree to a tolerance, which is relative for those above 1.
func Near[F float32 | float64](got, want []F, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(g, w F) bool {
		return math.Abs(float64(g-w)) <= tolerance*max(1, math.Abs(float64(w)))
	})
}

// WantWeightsNear compares two runs' final weights.
func (r Result) WantWeightsNear(other Result, tolerance float64) {
	r.T.Helper()
	got := r.Weights()
	for name, want := range other.Weights() {
		if !Near(got[name], want, tolerance) {
			r.T.Errorf("%s is %.6v, want %.6v", name, got[name][:min(len(want), 6)], want[:min(len(want), 6)])
		}
	}
}

// WantSameBits compares two runs' weights and metrics exactly.
func (r Result) WantSameBits(other Result) {
	r.T.Helper()
	for _, name := range []string{"weights.safetensors", "metrics.jsonl"} {
		if r.Read(name) != other.Read(name) {
			r.T.Errorf("%s differs", name)
		}
	}
}

// WantError wants an error with a text in it.
func WantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}
