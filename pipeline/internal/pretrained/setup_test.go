package pretrained_test

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// tiny is a small model, and what timm or transformers computes with it before and after a step. testdata/make.py writes them.
type tiny struct {
	Name, Output  string
	Config        map[string]any
	Shapes        map[string]tensor.Shape
	Image         tensor.Shape // nil for a model of text
	Before, After []float32
}

func tinyModels(t testing.TB) (models []*tiny) {
	text, err := os.ReadFile("testdata/models.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		m := new(tiny)
		if err := json.Unmarshal([]byte(line), m); err != nil {
			t.Fatal(err)
		}
		models = append(models, m)
	}
	return models
}

func tinyModel(t *testing.T, name string) *tiny {
	models := tinyModels(t)
	return models[slices.IndexFunc(models, func(m *tiny) bool { return m.Name == name })]
}

// values is the function of that name in make.py.
func values(name string, shape tensor.Shape) tensor.Tensor {
	t := tensor.New(tensor.Float32, shape...)
	for i := range shape.Size() {
		x := math.Sin(float64(crc32.ChecksumIEEE([]byte(name))%1000) + float64(float64(i*i)*0.37))
		if weight := strings.HasSuffix(name, "weight"); strings.HasSuffix(name, "running_var") || weight && len(shape) == 1 {
			x = 1 + x/2
		} else if weight {
			x *= 1.5 / math.Sqrt(float64(shape[1:].Size()))
		}
		t.Float32s()[i] = float32(x)
	}
	return t
}

func (m *tiny) tensors() (tensors []safetensors.Named) {
	for _, name := range slices.Sorted(maps.Keys(m.Shapes)) {
		tensors = append(tensors, safetensors.Named{Name: name, Tensor: values(name, m.Shapes[name])})
	}
	return tensors
}

func saveTensors(p pipetest.Project, name string, tensors []safetensors.Named) {
	p.Check(folder.Write(p.Path("model", name), func(w io.Writer) error { return safetensors.Write(w, tensors, nil) }))
}

const tinySpec = `
data:
  train: &data
    source: {arrays: {x: x.npy%s}}
    stages: [{batch: 3}]
  predict: *data
model:
  layers: [{pretrained: {from: model, output: %s, name: body}}%s]
loss: {expr: mean(tanh(output + 0.3))}
optimizer: {sgd: 0.1}
predict: {save: y.npy}
`

// untrained are the overrides that leave only the prediction.
var untrained = []string{"data.train=null", "loss=null", "optimizer=null"}

// project writes the model into the folder "model", beside a spec that trains it for a step and then predicts.
func (m *tiny) project(t *testing.T) pipetest.Project {
	fields, masking := "", ""
	if m.Image == nil {
		fields = ", present: present.npy"
		if len(m.Before)%(3*6) == 0 { // The outputs at padded places mean nothing.
			masking = ", {expr: 'body * present[..., None]'}"
		}
	}
	p := pipetest.New(t, fmt.Sprintf(tinySpec, fields, m.Output, masking))
	if m.Image != nil {
		p.Array("x", values("x", slices.Concat(tensor.Shape{3}, m.Image)))
	} else {
		p.Array("x", tensor.Of([]int32{3, 1, 4, 0, 5, 9, 2, 6, 5, 3, 0, 0, 1, 1, 7, 8, 2, 3}, 3, 6))
		p.Array("present", tensor.Of([]uint8{1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 1}, 3, 6).As(tensor.Bool))
	}
	p.Check(folder.WriteJSON(p.Path("model", "config.json"), m.Config))
	saveTensors(p, "model.safetensors", m.tensors())
	return p
}

func wantOutputs(r pipetest.Result, want []float32, tolerance float64) {
	r.T.Helper()
	if got := r.LoadArray("y.npy").Float32s(); !pipetest.Near(got, want, tolerance) {
		r.T.Errorf("the outputs are\n%.5f, want\n%.5f", got, want)
	}
}
