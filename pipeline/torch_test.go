package pipeline_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// torchProject has the model of testdata/torch/make.py.
func torchProject(t *testing.T, replacements ...string) (project, fixtures pipetest.Project) {
	t.Helper()
	dir, err := filepath.Abs("testdata/torch")
	if err != nil {
		t.Fatal(err)
	}
	return pipetest.New(t, strings.NewReplacer(replacements...).Replace(fmt.Sprintf(`
data:
  predict: {source: {arrays: {x: '%[1]s/x.npy'}}, stages: [{batch: 4}]}
model:
  weights:
    path: '%[1]s/net.pt'
    layout: torch
    rename: {module.features.*: f*, module: ''}
  layers:
    - conv2d: {name: f0, filters: 4, kernel: [3, 2], stride: 2, padding: 1}
    - batch_norm: {name: f1, epsilon: 1e-5}
    - depthwise_conv2d: {name: f2, multiplier: 2, padding: same}
    - conv2d_transpose: {name: f3, filters: 4}
    - reshape: [36, 4]
    - attention: {name: mixer, heads: 2}
    - expr: {name: mixed, value: 'mixer[:, 0]'}
    - flatten: {name: flat, input: f3}
    - concat: [mixed, flat]
    - batch_norm: {name: norm, epsilon: 1e-5}
    - dense: {name: fc, units: 5}
predict: {save: y.npy}
`, dir))), pipetest.At(t, dir)
}

func TestAStateDictGivesPyTorchsOutputs(t *testing.T) {
	p, fixtures := torchProject(t)
	if warnings := p.Compile().Warnings(); len(warnings) > 0 {
		t.Error(warnings)
	}
	if got, want := p.Run().LoadArray("y.npy").Float32s(), fixtures.LoadArray("y.npy").Float32s(); !pipetest.Near(got, want, 1e-5) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAStateDictThatDoesNotFitSaysWhy(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"layout: torch", "", "named as PyTorch's are; write weights: {path: …, layout: torch}"},
		{"units: 5", "units: 6", "the file's module.fc.weight has shape [5, 148], but the model's has [6, 148]"},
		{"name: fc", "name: head", `the file has no ["head.weight" "head.bias"]`},
		{"module: ''", "modul: ''", `rename's "modul" renames nothing`},
		{": f*", ": f", "into f.bias; give them different names"},
		{": f*", ": f**", "has more stars than"},
		{"- concat: [mixed, flat]", "- expr: {name: twice, value: 2 * flat}\n    - concat: [mixed, twice]", "twice reads flattened images"},
		{"- dense: {name: fc, units: 5}", "- dense: {name: fc, units: 8}\n    - reshape: [2, 2, 2]", "reshape_1 makes images"},
		{"f1, epsilon: 1e-5", "f1", `the epsilon of ["f1"] is 1e-3`},
		{"stride: 2, padding: 1", "stride: [2, 1], padding: same}\n    - center_crop: {size: 3", `padding: same in ["f0"]`},
	} {
		p, _ := torchProject(t, c.old, c.new)
		plan, err := pipeline.Compile(p.Path("spec.yaml"), pipeline.Options{})
		if err == nil {
			err = fmt.Errorf("%v", plan.Warnings())
		}
		pipetest.WantError(t, err, c.want)
	}
}
