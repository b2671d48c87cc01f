package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pipe/pipe/schema"
)

// reload loads the resolved document from another folder.
func (l *loaded) reload(t *testing.T) *loaded {
	t.Helper()
	write(t, "run/spec.yaml", string(l.doc.YAML()))
	return loadFile(t, "run/spec.yaml")
}

func TestResolvedYAML(t *testing.T) {
	inFolder(t)
	l := load(t, `
vars: {a: 4, b: 5}
name: "010"
stages: [shuffle, batch: $a]
model: {layers: [dense: $b]}
optimizer: {adam: 1e-7}`).valid(t)
	equal(t, "YAML", string(l.doc.YAML()), `name: "010"
stages:
  - shuffle
  - batch: {size: 4}
model:
  layers:
    - {dense: $b}
optimizer:
  adam: {learning_rate: 1.0e-07}
vars: {b: 5}
`)
}

func TestResolvedYAMLLoadsToTheSameValues(t *testing.T) {
	inFolder(t)
	first := load(t, wholeSpec)
	second := first.reload(t)
	same(t, second, first)
	equal(t, "layers", second.expandBlocks(second.Model.Layers.Raw, nil), first.expandBlocks(first.Model.Layers.Raw, nil))
	equal(t, "YAML", string(second.doc.YAML()), string(first.doc.YAML()))

	for _, name := range []string{`"null"`, `""`, `"$$a"`, `" a\n b"`, `"a: #b"`, `"!a"`, `"<<"`, `"\e"`} {
		l := load(t, "name: "+name).valid(t)
		equal(t, name, l.reload(t).valid(t).Name, l.Name)
	}
}

func TestResolvedYAMLNeedsNoEnvironment(t *testing.T) {
	inFolder(t)
	t.Setenv("SCHEMA_TEST_TEXT", "$1")
	write(t, "run.yaml", string(load(t, "model: {layers: [expr: 'a${env:SCHEMA_TEST_TEXT}']}").doc.YAML()))
	t.Setenv("SCHEMA_TEST_TEXT", "other")
	l := loadFile(t, "run.yaml")
	equal(t, "layers", l.expandBlocks(l.Model.Layers.Raw, nil), []any{&expr{Value: "a$1"}})
}

func TestRecord(t *testing.T) {
	inFolder(t)
	l := load(t, "stages: [normalize]\noptimizer: {adam: {learning_rate: {cosine: 1}}}").valid(t)
	l.Stages[0].Record("mean", []float64{9})
	l.Stages[0].Record("mean", []float64{0.123456789012, 2})
	l.Optimizer.Value.(*adam).Rate.Record("decay_steps", 70)
	l.Record("name", "$5")
	l.At("device").Record("index", 1)

	equal(t, "written", l.Stages[0].Has("mean"), false)
	same(t, l.reload(t), l)
	same(t, l, load(t, `
name: $$5
stages: [normalize: [0.12345679, 2]]
optimizer: {adam: {learning_rate: {cosine: {initial: 1, decay_steps: 70}}}}
device: {index: 1}`))
}

func TestDiff(t *testing.T) {
	inFolder(t)
	base := load(t, wholeSpec).valid(t)
	for sets, want := range map[string]string{
		"train.epochs=10;device.kind=auto;loss=[mse];vars.unused=2": "",
		"model.layers.1.dense.bias=yes;device.memory_limit=1536MiB": "",
		"train.epochs=3;seed=1": "seed train.epochs",
		"device.mesh=null":      "device.mesh",
		"optimizer=sgd":         "optimizer",
		"optimizer.adam.learning_rate.cosine.initial=1": "optimizer.adam.learning_rate.cosine.initial",
		"loss=[mse, mae]":                                 "loss.1.mae",
		"stages.0=null":                                   "stages.0.shuffle",
		"stages.0=prefetch":                               "stages.0.shuffle stages.0.prefetch",
		"fills.d=1;ranges.ratio.0=1":                      "fills.d ranges.ratio.0",
		"model.weights.skip=[a]":                          "model.weights.skip",
		"model.layers.2.pair.units=6":                     "model.layers.2.pair.units",
		"model.blocks.pair.layers.0.dense.units=$another": "model.blocks.pair.layers.0.dense.units",
	} {
		other := load(t, wholeSpec, strings.Split(sets, ";")...).valid(t)
		equal(t, sets, strings.Join(base.doc.Diff(other.doc), " "), want)
	}
}

func TestDiffSeesVariablesInsideBlocks(t *testing.T) {
	inFolder(t)
	const text = "vars: {v: 1}\noptimizer: {adam: $v}\nmodel: {layers: [b: {p: $v}], blocks: {b: {layers: [expr: '${p} + ${v}']}}}"
	equal(t, "paths", load(t, text).doc.Diff(load(t, text, "vars.v=2").doc),
		[]string{"model.layers.0.b.p", "model.blocks.b.layers.0", "optimizer.adam.learning_rate"})
}

type tagged struct {
	schema.Place
	Rate   float64                        `spec:"rate"`
	Epochs int                            `spec:"epochs" resume:"free"`
	Test   *tagged                        `spec:"test" resume:"test"`
	Stages []schema.Component[taggedKind] `spec:"stages"`
}

type taggedKind any

type lookAhead struct {
	_      struct{} `resume:"free"`
	Buffer int      `spec:"buffer"`
}

func loadTagged(t *testing.T, text string) (*tagged, *schema.Document) {
	t.Helper()
	kinds := schema.Registry[taggedKind]{Noun: "stage", Kinds: []schema.Kind[taggedKind]{
		{Name: "ahead", New: func() taggedKind { return new(lookAhead) }},
		{Name: "other", New: func() taggedKind { return new(struct{}) }},
	}}
	var faults schema.Faults
	spec := new(tagged)
	document := schema.LoadText("spec.yaml", []byte(text), spec, schema.Catalog{kinds}, nil, &faults)
	if len(faults.Errors()) > 0 {
		t.Fatal(faults.Errors())
	}
	return spec, document
}

func TestChangesCarryTheResumeTagsAroundThem(t *testing.T) {
	_, before := loadTagged(t, "{rate: 1, epochs: 1, test: {epochs: 1}, stages: [{ahead: 1}]}")
	_, after := loadTagged(t, "{rate: 2, epochs: 2, test: {epochs: 2}, stages: [{ahead: 2}, other, ahead]}")
	const want = "[{rate []} {epochs [free]} {test.epochs [test free]} {stages.0.ahead.buffer [free]} {stages.1.other []} {stages.2.ahead [free]}]"
	if got := fmt.Sprint(before.Changes(after)); got != want {
		t.Errorf("the changes are %s, want %s", got, want)
	}
}

func TestWithLeavesTheDocumentAsItWas(t *testing.T) {
	spec, document := loadTagged(t, "stages: [ahead]")
	before := string(document.YAML())
	resolved := document.With(schema.Measured{Owner: spec.Stages[0].Place, Key: "buffer", Value: 3})
	if got := fmt.Sprint(resolved.Root().Value()); got != "map[stages:[map[ahead:map[buffer:3]]]]" {
		t.Errorf("the copy holds %s", got)
	}
	if after := string(document.YAML()); after != before || spec.At("rate").Value() != nil {
		t.Errorf("the document has become\n%s", after)
	}
}
