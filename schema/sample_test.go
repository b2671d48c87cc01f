package schema_test

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/pipe/pipe/schema"
)

// The tests share a small imitation of a training spec, which uses each feature of the package.
type spec struct {
	schema.Place
	Name      string                        `spec:"name" doc:"What the run is called."`
	Seed      uint64                        `spec:"seed"`
	Source    schema.Component[source]      `spec:"source"`
	Stages    []schema.Component[stage]     `spec:"stages"`
	Model     *model                        `spec:"model"`
	Loss      schema.List[lossComponent]    `spec:"loss"`
	Optimizer schema.Component[optimizer]   `spec:"optimizer"`
	Train     train                         `spec:"train"`
	Device    device                        `spec:"device"`
	Variants  schema.Map[schema.Raw]        `spec:"variants"`
	Peers     schema.Map[netip.Addr]        `spec:"peers"`
	Fills     schema.Map[fill]              `spec:"fills"`
	Ranges    schema.Map[[2]float32]        `spec:"ranges"`
	Init      schema.Component[initializer] `spec:"init" default:"zeros"`
}

type (
	source        any
	stage         any
	layer         any
	loss          any
	optimizer     any
	schedule      any
	initializer   any
	lossComponent = schema.Component[loss]
	layers        = []schema.Component[layer]
	none          struct{}
)

type train struct {
	Epochs   int           `spec:"epochs" default:"1" min:"1" doc:"Passes | rounds."`
	Split    *float64      `spec:"split" above:"0" below:"1"`
	StepTime time.Duration `spec:"step_time" max:"1h"`
}

func (train) Shorthand() string { return "" }

type device struct {
	Kind    string       `spec:"kind" default:"auto" enum:"auto,cpu,cuda"`
	Threads schema.Auto  `spec:"threads" default:"auto" min:"1"`
	Limit   schema.Bytes `spec:"memory_limit"`
	Growth  bool         `spec:"memory_growth" default:"true"`
	Index   int8         `spec:"index"`
	Mesh    *struct {
		Replicas int `spec:"replicas" default:"1"`
		Stages   int `spec:"stages" default:"1"`
	} `spec:"mesh"`
	CUDA *device `spec:"cuda"`
}

type model struct {
	Layers  schema.Later[layers] `spec:"layers,required"`
	Blocks  schema.Map[block]    `spec:"blocks"`
	Weights *weights             `spec:"weights"`
}

type block struct {
	Params []string             `spec:"params"`
	Layers schema.Later[layers] `spec:"layers,required"`
}

type weights struct {
	Path schema.Path `spec:"path,required"`
	Skip []string    `spec:"skip"`
}

type arrays struct {
	Fields  schema.Map[schema.Path] `spec:"fields,required,bare"`
	OnError string                  `spec:"on_error" default:"fail" enum:"fail,skip"`
}

type batch struct {
	Size int  `spec:"size,required" min:"1"`
	Drop bool `spec:"drop_remainder"`
}

type mapStage struct {
	Ops []schema.Component[stage] `spec:"ops,required"`
}

type normalize struct {
	Mean schema.List[float32] `spec:"mean"`
}

type clip struct {
	schema.Place
	Min float64 `spec:"min"`
	Max float64 `spec:"max,required"`
}

func (c *clip) Check(faults *schema.Faults) {
	if c.Min > c.Max {
		faults.Errorf(c.At("min"), "min is above max")
	}
}

type expr struct {
	Value string `spec:"value,required"`
	named
}

type named struct {
	Name string `spec:"name"`
}

type dense struct {
	Units int `spec:"units,required"`
	named
	Bias bool `spec:"bias" default:"true"`
}

type conv struct {
	Kernel  schema.Size2D `spec:"kernel" default:"3" min:"1"`
	Padding padding       `spec:"padding" default:"valid"`
}

type padding struct {
	Mode string `enum:"valid,same"`
	Size *schema.Size2D
}

func (p *padding) Forms() []any { return []any{&p.Mode, &p.Size} }

type fill struct {
	Word    shout
	All     float64
	ByField schema.Map[float64]
}

func (f *fill) Forms() []any { return []any{&f.Word, &f.All, &f.ByField} }

type shout string

func (s *shout) UnmarshalText(text []byte) error {
	if !strings.HasSuffix(string(text), "!") {
		return errors.New("too quiet")
	}
	*s = shout(text)
	return nil
}

type instance struct {
	named
	Args schema.Map[schema.Raw] `spec:",rest"`
}

type mse struct {
	Weight float64 `spec:"weight" default:"1"`
	named
}

type adam struct {
	Rate  schema.Component[schedule] `spec:"learning_rate" default:"1e-3"`
	Beta1 float64                    `spec:"beta1" default:"0.9"`
}

type constant struct {
	Rate float64 `spec:"rate,required" above:"0"`
}

type cosine struct {
	Initial float64 `spec:"initial,required"`
	Steps   int     `spec:"decay_steps"`
}

func kind[T, Options any](name string) schema.Kind[T] {
	return schema.Kind[T]{Name: name, Doc: "About " + name + ".", New: func() T { return any(new(Options)).(T) }}
}

func registry[T any](noun string, kinds ...schema.Kind[T]) schema.Registry[T] {
	return schema.Registry[T]{Noun: noun, Kinds: kinds}
}

var catalog = schema.Catalog{
	registry("source", kind[source, arrays]("arrays")),
	registry("stage", kind[stage, batch]("batch"), kind[stage, none]("shuffle"), kind[stage, none]("prefetch"),
		kind[stage, mapStage]("map"), kind[stage, normalize]("normalize"), kind[stage, clip]("clip"), kind[stage, expr]("filter")),
	registry("layer", kind[layer, dense]("dense"), kind[layer, conv]("conv"), kind[layer, expr]("expr"), kind[layer, none]("flatten")),
	registry("loss", kind[loss, mse]("mse"), kind[loss, mse]("mae")),
	registry("optimizer", kind[optimizer, adam]("adam"), kind[optimizer, adam]("sgd")),
	registry("initializer", kind[initializer, none]("zeros")),
	schema.Registry[schedule]{
		Noun: "schedule", Scalar: "constant",
		Kinds: []schema.Kind[schedule]{kind[schedule, constant]("constant"), kind[schedule, cosine]("cosine")},
	},
}

// loaded is the outcome of one Load.
type loaded struct {
	spec
	doc    *schema.Document
	faults schema.Faults
}

// inFolder runs the test in a new folder that holds the given files, as name and content in turn.
func inFolder(t *testing.T, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		write(t, files[i], files[i+1])
	}
}

func write(t *testing.T, name, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func loadFile(t *testing.T, path string, sets ...string) *loaded {
	t.Helper()
	var overrides []schema.Override
	for _, set := range sets {
		o, err := schema.ParseOverride(set)
		if err != nil {
			t.Fatal(err)
		}
		overrides = append(overrides, o)
	}
	l := new(loaded)
	l.doc = schema.Load(path, &l.spec, catalog, overrides, &l.faults)
	return l
}

// load loads text as s.yaml in the current folder.
func load(t *testing.T, text string, sets ...string) *loaded {
	t.Helper()
	write(t, "s.yaml", text)
	return loadFile(t, "s.yaml", sets...)
}

func (l *loaded) valid(t *testing.T) *loaded {
	t.Helper()
	if errs := l.faults.Errors(); len(errs) > 0 {
		t.Fatalf("unexpected errors: %q", errs)
	}
	return l
}

// wantFaults checks that there is one fault for each pattern, in order. In a pattern, "…" matches any text.
func wantFaults(t *testing.T, got []schema.Fault, patterns ...string) {
	t.Helper()
	ok := len(got) == len(patterns)
	for i := 0; ok && i < len(got); i++ {
		parts := strings.Split(patterns[i], "…")
		var rest string
		rest, ok = strings.CutPrefix(got[i].Error(), parts[0])
		for _, part := range parts[1:] {
			_, after, found := strings.Cut(rest, part)
			rest, ok = after, ok && found
		}
	}
	if !ok {
		t.Errorf("got faults %v\nwant %v", got, patterns)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

// same checks that two specs are valid and mean the same.
func same(t *testing.T, got, want *loaded) {
	t.Helper()
	if paths := got.valid(t).doc.Diff(want.valid(t).doc); len(paths) > 0 {
		t.Errorf("differs at %v; got\n%s\nwant\n%s", paths, got.doc.YAML(), want.doc.YAML())
	}
}

func absolute(t *testing.T, path string) schema.Path {
	t.Helper()
	abs, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return schema.Path(abs)
}

// wholeSpec uses most of the grammar.
const wholeSpec = `
name: 2024-01-01
vars: {dir: data, batch: 1_6, units: 8, unused: 1}
x-common: &common {name: shared}
source:
  arrays: {x: "${dir}/x.npz#a//b", y: y$$.npy}
stages:
  - shuffle
  - map: [normalize, {filter: "max(a, b) < ${batch}"}]
  - batch: $batch
model:
  weights: w.safetensors
  blocks:
    pair:
      params: [units]
      layers:
        - dense: $units
        - expr: "input * ${units} + ${batch}"
  layers:
    - conv: {kernel: [1, 3], padding: same}
    - dense: {units: $units, <<: *common}
    - pair: {units: 5}
    - flatten
loss: mse
optimizer:
  adam: {learning_rate: {cosine: 1/8}}
train: {epochs: 1e1, step_time: 20ms}
device: {memory_limit: 1.5GiB, memory_growth: no, mesh: {replicas: 2}, cuda: {threads: 4}}
fills: {a: 1e-7, b: {mask: 255}, c: hey!}
ranges: {ratio: [3/4, 4/3]}
peers: {home: 127.0.0.1}
variants:
  plain: {}
  small: {stages.2.batch.size: $units, device.mesh: null}
`
