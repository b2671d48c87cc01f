package schema_test

import (
	"testing"

	"github.com/pipe/pipe/schema"
)

func TestReferences(t *testing.T) {
	t.Setenv("SCHEMA_TEST_TEXT", "$a")
	inFolder(t)
	const vars = "vars: {a: 1, b: $a, c: '${b}0', dollar: $$a, kind: shuffle, opts: {size: $c}, list: [$kind, batch: $opts], nothing: null}\n"
	for text, want := range map[string]string{
		"seed: $b":                        "seed: 1",
		"seed: '${c}${a}'":                "seed: 101",
		"stages: [$kind, batch: $opts]":   "stages: [shuffle, batch: 10]",
		"stages: $list":                   "stages: [shuffle, batch: 10]",
		"stages: [map: $list]":            "stages: [map: [shuffle, batch: 10]]",
		"train: {epochs: $nothing}":       "train: {}",
		"name: ${env:SCHEMA_TEST_TEXT}":   "name: $$a",
		"name: $dollar":                   "name: $$a",
		"name: '${dollar} $${a} $1 $X $'": "name: '$$a $${a} $$1 $$X $$'",
	} {
		t.Run(text, func(t *testing.T) { same(t, load(t, vars+text), load(t, want)) })
	}
	equal(t, "name", load(t, vars+"name: $$a$$$$").valid(t).Name, "$a$$")
}

func TestBadReferences(t *testing.T) {
	inFolder(t)
	for text, want := range map[string]string{
		"vars: {batch: 1}\nseed: $bacth":              `2:7: unknown variable "bacth"; did you mean "batch"?`,
		"name: a${b}":                                 `1:7: unknown variable "b"; define it under vars`,
		"name: a${b":                                  `1:7: "${" is never closed`,
		"name: ${env:SCHEMA_TEST_UNSET}":              `1:7: the environment variable "SCHEMA_TEST_UNSET" is not set`,
		"vars: {d: a}\nname: $d/x":                    `2:7: $d is only replaced as a whole value; write ${d}`,
		"vars: {d: [a]}\nname: a${d}":                 `2:7: ${d} is a list of 1, which cannot go inside text`,
		"vars: {a: $b, b: [$a]}":                      `1:19: variables form a cycle, $a uses $b uses $a`,
		"vars: {a: '${a}'}\nseed: $a\nname: x${a}":    `1:11: variables form a cycle, $a uses $a`,
		"vars: {a: $no}\nstages: [batch: $a, $a, $a]": `1:11: unknown variable "no"`,
		"vars: {a.b: 1}":                              `1:8: "a.b" cannot name a variable`,
	} {
		t.Run(text, func(t *testing.T) { wantFaults(t, load(t, text).faults.Errors(), "s.yaml:"+want) })
	}
}

// expandBlocks decodes layers as a model's compiler would, with each block's instance replaced by its layers.
func (l *loaded) expandBlocks(raw schema.Raw, args schema.Map[schema.Raw]) []any {
	var blocks schema.Registry[layer]
	for _, name := range l.Model.Blocks.Names() {
		blocks.Kinds = append(blocks.Kinds, kind[layer, instance](name))
	}
	var list layers
	raw.Decode(&list, args, &l.faults, blocks)

	var flat []any
	for _, c := range list {
		if b, isBlock := l.Model.Blocks.Get(c.Kind); isBlock {
			flat = append(flat, l.expandBlocks(b.Layers.Raw, c.Value.(*instance).Args)...)
		} else {
			flat = append(flat, c.Value)
		}
	}
	return flat
}

func TestArgumentsHideVariablesOnlyInTheirBlock(t *testing.T) {
	inFolder(t)
	l := load(t, `
vars: {n: 1, m: 2, twice: "${n}${n}"}
model:
  blocks:
    inner: {layers: [dense: $n, expr: "${n} ${m} ${twice}"]}
    outer: {layers: [inner: {n: $m}, inner: {n: "${n}0"}, $last]}
  layers:
    - outer: {name: a, n: 3, m: $twice, last: {conv: {padding: $n}}}
    - dense: $n
`, "model.blocks.inner.layers.0.dense.bias=no")
	got := l.expandBlocks(l.Model.Layers.Raw, nil)
	l.valid(t)
	equal(t, "layers", got, []any{
		&dense{Units: 11}, &expr{Value: "11 2 11"}, &dense{Units: 30}, &expr{Value: "30 2 11"},
		&conv{Kernel: schema.Size2D{H: 3, W: 3}, Padding: padding{Size: &schema.Size2D{H: 1, W: 1}}},
		&dense{Units: 1, Bias: true},
	})
}

func TestDeferredErrorsWaitForDecode(t *testing.T) {
	inFolder(t)
	l := load(t, `model:
  blocks: {pair: {layers: [dense: $n]}}
  layers: [pair: {n: x}, piar, conv: {padding: sane}, conv: 0]`).valid(t)
	l.expandBlocks(l.Model.Layers.Raw, nil)
	wantFaults(t, l.faults.Errors(),
		`s.yaml:2:35: dense.units needs a whole number, not "x" ($n is set at s.yaml:3:22)`,
		`s.yaml:3:26: unknown layer "piar"; did you mean "pair"?`,
		`s.yaml:3:48: conv.padding needs valid or same, or a whole number or [height, width], not "sane"; did you mean "same"?`,
		`s.yaml:3:61: conv.kernel must be at least 1`)
}

func TestVariantsAreOverrides(t *testing.T) {
	const base = `vars: {n: 1}
variants:
  good: {vars.n: 2, seed: $n, model.weights: w, model.layers: [], device.mesh: null}
  empty:
  bad: {a..b: 1}
  worse: 3
device: {mesh: {stages: 2}}`
	inFolder(t, "d/s.yaml", base)
	l := loadFile(t, "d/s.yaml").valid(t)

	var varied loaded
	varied.doc = schema.Load("d/s.yaml", &varied.spec, catalog, l.Variants[0].Value.Overrides(&l.faults), &varied.faults)
	equal(t, "differences", l.doc.Diff(varied.valid(t).doc)[:3], []string{"seed", "model", "device.mesh"})
	equal(t, "seed", varied.Seed, 2)
	equal(t, "weights", varied.Model.Weights.Path, absolute(t, "d/w"))

	for _, variant := range l.Variants[1:] {
		equal(t, variant.Name, variant.Value.Overrides(&l.faults), nil)
	}
	wantFaults(t, l.faults.Errors(), `d/s.yaml:5:9: "a..b" is not a path`, "d/s.yaml:6:10: variants.worse needs a mapping")
}
