package pipeline

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/schema"
)

var update = flag.Bool("update", false, "rewrite the files that are generated")

// The reference is written by hand above this line, and generated below it.
const generatedBelow = "<!-- The rest is generated: go test ./pipeline -run Generated -update -->\n\n"

func TestGeneratedFilesAreCurrent(t *testing.T) {
	const referencePath = "../docs/reference.md"
	reference, err := os.ReadFile(referencePath)
	if err != nil {
		t.Fatal(err)
	}
	written, _, _ := bytes.Cut(reference, []byte(generatedBelow))
	for path, want := range map[string][]byte{
		"../schema/pipe.schema.json": Schema(),
		referencePath:                slices.Concat(written, []byte(generatedBelow), schema.Reference(new(spec.Spec), spec.Catalog())),
	} {
		if *update {
			if err := os.WriteFile(path, want, 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); !bytes.Equal(got, want) {
			t.Errorf("%s is stale; run go test ./pipeline -run Generated -update", path)
		}
	}
}

// independentValidator checks specs against the JSON Schema, as an editor would.
func independentValidator(t *testing.T) func(spec []byte) error {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("pipe.schema.json", document); err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("pipe.schema.json")
	return func(spec []byte) error {
		var value any
		if err := yaml.Unmarshal(spec, &value); err != nil {
			t.Fatal(err)
		}
		return compiled.Validate(value)
	}
}

func TestTheSchemaAcceptsEveryExample(t *testing.T) {
	validate := independentValidator(t)
	for _, pattern := range []string{"../examples/*.yaml", "../cmd/pipe/templates/*.yaml"} {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Errorf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err == nil {
				err = validate(text)
			}
			if err != nil {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestTheSchemaRejectsTypicalMistakes(t *testing.T) {
	const sound = `
data:
  train:
    source: {shapes: {count: 8}}
    stages: [shuffle, {map: [{rescale: 1/255}]}, {batch: 4}]
model: {layers: [{conv2d: {filters: 4, padding: same, activation: relu}}]}
loss: cross_entropy
optimizer: {adam: {learning_rate: 1e-3}}
train: {epochs: 2}
callbacks: [tensorboard]
device: {precision: float32}
`
	validate := independentValidator(t)
	if err := validate([]byte(sound)); err != nil {
		t.Fatal(err)
	}
	for right, wrong := range map[string]string{
		"optimizer": "optimiser", "shuffle": "shufle", "rescale": "rescal", "filters": "filter", "same": "SAME",
		"relu": "rleu", "cross_entropy": "crossentropy", "learning_rate": "lr", "epochs: 2": "epochs: 2.5",
		"batch: 4": "batch: 0", "count: 8": "count: many", "tensorboard": "tensor_board", "float32": "fp32", "  train:": "  training:",
	} {
		if validate(bytes.Replace([]byte(sound), []byte(right), []byte(wrong), 1)) == nil {
			t.Errorf("%q passes in place of %q", wrong, right)
		}
	}
}
