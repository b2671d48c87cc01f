package schema_test

import (
	"bytes"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"github.com/pipe/pipe/schema"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema.JSONSchema(spec{}, catalog)))
	if err != nil {
		t.Fatal(err)
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("spec.json", document); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("spec.json")
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func TestJSONSchemaJudgesSpecs(t *testing.T) {
	compiled := compileSchema(t)
	for text, valid := range map[string]bool{
		strings.Replace(wholeSpec, "2024-01-01", "a", 1): true, // the YAML library would make it a time
		"extends: a.yaml\nmodel: {weights: null}":        true,
		"optimizer: {adam: 1/255}\nloss: [mse, mae: 2]":  true,
		"stages: $s\ntrain: {epochs: '${env:N}'}":        true,
		"model: {layers: [block, block: {p: 1}]}":        true,
		"device: {threads: auto, memory_limit: 200MB}":   true,

		"trian: {}":                                     false,
		"train: 3":                                      false,
		"train: {epochs: 0}":                            false,
		"train: {epochs: 2.5}":                          false,
		"train: {epochs: many}":                         false,
		"train: {step_time: 20}":                        false,
		"device: {cuda: {kind: tpu}}":                   false,
		"device: {memory_limit: 4G}":                    false,
		"stages: [shufle]":                              false,
		"stages: [batch]":                               false,
		"stages: [batch: {drop_remainder: true}]":       false,
		"stages: [shuffle, null]":                       false,
		"stages: [batch: {size: 1, sise: 1}]":           false,
		"stages: [{batch: 1, shuffle: {}}]":             false,
		"optimizer: {adam: {learning_rate: constant}}":  false,
		"source: {arrays: {fields: {x: a}, extra: 1}}":  false,
		"model: {layers: [dense: {units: 1, unit: 1}]}": false,
		"model: {layers: [conv: {padding: [1, 2, 3]}]}": false,
	} {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		if err := compiled.Validate(value); (err == nil) != valid {
			t.Errorf("%s\nwant valid = %t, got error %v", text, valid, err)
		}
	}
}

func TestJSONSchemaHasDocsAndDefaults(t *testing.T) {
	properties := compileSchema(t).Properties
	equal(t, "description", properties["name"].Description, "What the run is called.")
	equal(t, "default", *properties["init"].Default, "zeros")
}

func TestReference(t *testing.T) {
	text := string(schema.Reference(&spec{}, catalog))
	for _, want := range []string{
		"| `stages` | a list (each [a stage](#kinds-of-stage)) |  |  |\n",
		"| `epochs` | a whole number (at least 1) | `1` | Passes \\| rounds. |\n",
		"| `cuda` | [device](#device) |",
		"## model.blocks.NAME\n",
		"### batch (stage)\n\nAbout batch.\n\nA value in place of the options sets `size`.\n",
		"| `size` | a whole number (at least 1) | required |",
		"### cosine (schedule)\n",
	} {
		if strings.Count(text, want) == 0 {
			t.Errorf("the reference lacks %q:\n%s", want, text)
		}
	}
	headings := strings.NewReplacer(".", "", " ", "-").Replace(strings.ToLower(text))
	for _, link := range regexp.MustCompile(`\]\(#(.*?)\)`).FindAllStringSubmatch(text, -1) {
		equal(t, "headings for "+link[1], strings.Count(headings, "#-"+link[1]+"\n"), 1)
	}
}
