package schema_test

import (
	"path/filepath"
	"testing"

	"github.com/pipe/pipe/schema"
)

func TestExtendsMerges(t *testing.T) {
	inFolder(t)
	for name, c := range map[string]struct{ base, over, want string }{
		"mappings merge":      {"train: {epochs: 2}", "train: {split: 0.5}", "train: {epochs: 2, split: 0.5}"},
		"lists are replaced":  {"stages: [shuffle, batch: 2]", "stages: [prefetch]", "stages: [prefetch]"},
		"null removes":        {"device: {index: 1, mesh: {stages: 2}}", "device: {mesh: null, cuda: null}", "device: {index: 1}"},
		"null in a Map":       {"fills: {a: 1, b: 2}", "fills: {a: null, c: null}", "fills: {b: 2}"},
		"shorthand below":     {"optimizer: {adam: 0.1}", "optimizer: {adam: {beta1: 0}}", "optimizer: {adam: {learning_rate: 0.1, beta1: 0}}"},
		"shorthand above":     {"optimizer: {adam: {beta1: 0}}", "optimizer: {adam: 0.1}", "optimizer: {adam: {learning_rate: 0.1, beta1: 0}}"},
		"a kind alone":        {"optimizer: {adam: 0.1}", "optimizer: adam", "optimizer: {adam: 0.1}"},
		"another kind":        {"optimizer: {adam: 0.1}", "optimizer: sgd", "optimizer: sgd"},
		"a kind removed":      {"optimizer: {adam: 0.1}", "optimizer: {adam: null, sgd: 2}", "optimizer: {sgd: 2}"},
		"a number for a kind": {"optimizer: {adam: {learning_rate: {cosine: 1}}}", "optimizer: {adam: 2}", "optimizer: {adam: 2}"},
		"lone values":         {"loss: {mse: 2}", "loss: {mse: {name: a}}", "loss: {mse: {weight: 2, name: a}}"},
		"lone over a list":    {"loss: [mse: 2, mae]", "loss: mse", "loss: [mse]"},
		"bare":                {"source: {arrays: {x: a}}", "source: {arrays: {fields: {y: b}}}", "source: {arrays: {x: a, y: b}}"},
		"unions":              {"fills: {a: {x: 1}, b: 1}", "fills: {a: {y: 2}, b: {z: 3}}", "fills: {a: {x: 1, y: 2}, b: {z: 3}}"},
		"vars come last":      {"vars: {a: 1, b: 2}\nseed: $a\nname: $b", "vars: {a: 3}", "seed: 3\nname: 2"},
		"through a var":       {"vars: {o: {beta1: 0}}\noptimizer: {adam: $o}", "optimizer: {adam: 1}", "optimizer: {adam: {learning_rate: 1, beta1: 0}}"},
		"variants keep null":  {"variants: {a: {seed: 1}}", "variants: {a: {model: null}}", "variants: {a: {seed: 1, model: null}}"},
	} {
		t.Run(name, func(t *testing.T) {
			write(t, "base.yaml", c.base)
			same(t, load(t, "extends: base.yaml\n"+c.over), load(t, c.want))
		})
	}
}

func TestExtendsErrors(t *testing.T) {
	inFolder(t, "a.yaml", "extends: b.yaml", "b.yaml", "\nextends: ./a.yaml", "bad.yaml", "seed: x")
	for text, want := range map[string]string{
		"extends: a.yaml":                "b.yaml:2:10: specs form a cycle, a.yaml extends b.yaml extends a.yaml",
		"extends: s.yaml":                "s.yaml:1:10: specs form a cycle",
		"extends: gone.yaml\nseed: $a":   "s.yaml:1:10: cannot read gone.yaml",
		"extends: [a.yaml]":              "s.yaml:1:10: extends needs the path of one spec",
		"extends: $a\nvars: {a: a.yaml}": "s.yaml:1:10: extends is read before vars",
		"extends: ftp://a/b":             "s.yaml:1:10: extends needs a local file",
		"extends: bad.yaml":              "bad.yaml:1:7: seed needs",
	} {
		wantFaults(t, load(t, text).faults.Errors(), want)
	}
}

func TestPathsStartWhereTheirFirstCharacterWasWritten(t *testing.T) {
	t.Setenv("SCHEMA_TEST_DIR", "env")
	inFolder(t,
		"a/b/root.yaml", `
vars: {root: r, empty: "", top: none, set: none}
source:
  arrays: {own: f, folder: ../f/, top: "${top}/f", set: "${set}/f", env: "${env:SCHEMA_TEST_DIR}/f"}`,
		"a/middle.yaml", "extends: b/root.yaml\nvars: {chained: '${root}/m'}",
		"c/top.yaml", `
extends: ../a/middle.yaml
vars: {top: t}
source:
  arrays: {whole: $root, chained: "${chained}/f", inside: "x/${root}", empty: "${empty}f"}`)
	l := loadFile(t, "c/top.yaml", "vars.set=s", "source.arrays.arg=f").valid(t)

	got := map[string]schema.Path{}
	for _, field := range l.Source.Value.(*arrays).Fields {
		got[field.Name] = field.Value
	}
	equal(t, "paths", got, map[string]schema.Path{
		"own": absolute(t, "a/b/f"), "folder": absolute(t, "a/f") + schema.Path(filepath.Separator), "top": absolute(t, "c/t/f"),
		"set": absolute(t, "s/f"), "env": absolute(t, "a/b/env/f"), "whole": absolute(t, "a/b/r"), "arg": absolute(t, "f"),
		"chained": absolute(t, "a/b/r/m/f"), "inside": absolute(t, "c/x/r"), "empty": absolute(t, "c/f"),
	})
}

func TestOverrides(t *testing.T) {
	inFolder(t)
	const net = "model: {layers: [flatten, dense: 2, conv: 3, pair: {n: [1, 2]}]}"
	for _, c := range []struct{ base, set, want string }{
		{"seed: 1", "train.epochs=3", "seed: 1\ntrain: {epochs: 3}"},
		{"train: {epochs: 3}", "train={split: 0.5}", "train: {epochs: 3, split: 0.5}"},
		{"stages: [shuffle, batch: 2]", "stages.1.batch.size=64", "stages: [shuffle, batch: 64]"},
		{"stages: [batch: 2]", "stages.0.batch.drop_remainder=yes", "stages: [batch: {size: 2, drop_remainder: true}]"},
		{"stages: [batch: {size: 2, drop_remainder: on}]", "stages.0.batch=3", "stages: [batch: {size: 3, drop_remainder: on}]"},
		{"stages: [shuffle, batch: 2]", "stages.0=null", "stages: [batch: 2]"},
		{"stages: [shuffle, batch: 2]", "stages.0=prefetch", "stages: [prefetch, batch: 2]"},
		{"stages: [map: [batch: 1]]", "stages.0.map.ops.0.batch.size=2", "stages: [map: [batch: 2]]"},
		{"stages: [map: [batch: 1]]", "stages.0.map.0.batch.size=2", "stages: [map: [batch: 2]]"},
		{"x-a: &a {batch: 1}\nstages: [*a, *a]", "stages.0.batch.size=2", "stages: [batch: 2, batch: 1]"},
		{"optimizer: adam", "optimizer.adam.learning_rate=0.1", "optimizer: {adam: 0.1}"},
		{"optimizer: {adam: 0.1}", "optimizer.sgd.beta1=0", "optimizer: {sgd: {beta1: 0}}"},
		{"optimizer: {adam: 0.1}", "optimizer.adam=null", "optimizer: adam"},
		{"optimizer: {adam: 0.1}", "optimizer.adam.learning_rate.cosine.initial=1", "optimizer: {adam: {learning_rate: {cosine: 1}}}"},
		{"device: {mesh: {stages: 2}}", "device.mesh=null", "device: {}"},
		{"seed: 1", "device.mesh.stages=null", "seed: 1"},
		{"loss: mse", "loss.mse.weight=2", "loss: {mse: 2}"},
		{"loss: mse", "loss.0.mse.weight=2", "loss: {mse: 2}"},
		{"source: {arrays: {x: a}}", "source.arrays.fields.x=b", "source: {arrays: {x: b}}"},
		{"source: {arrays: {x: a}}", "source.arrays.on_error=skip", "source: {arrays: {fields: {x: a}, on_error: skip}}"},
		{"fills: {a: 1}", "fills.a.mask=2", "fills: {a: {mask: 2}}"},
		{"ranges: {a: [1, 2]}", "ranges.a.1=3", "ranges: {a: [1, 3]}"},
		{"vars: {n: 1}\nseed: $n", "vars.n=64", "seed: 64"},
		{"seed: $n", "vars.n=64", "seed: 64"},
		{"vars: {n: 1}", "seed=$n", "seed: 1"},
		{"vars: {s: [shuffle, batch: 1]}\nstages: $s", "stages.1.batch.size=2", "stages: [shuffle, batch: 2]"},
		{"vars: {s: [shuffle, batch: 1]}\nstages: $s", "vars.s.1.batch=2", "stages: [shuffle, batch: 2]"},
		{"vars: {o: sgd}\noptimizer: $o", "optimizer.sgd.beta1=0", "optimizer: {sgd: {beta1: 0}}"},
		{net, "model.layers.1.dense.units=7", "model: {layers: [flatten, dense: 7, conv: 3, pair: {n: [1, 2]}]}"},
		{net, "model.layers.2.conv.kernel.0=1", "model: {layers: [flatten, dense: 2, conv: [1, 3], pair: {n: [1, 2]}]}"},
		{net, "model.layers.3.pair.n.1=7", "model: {layers: [flatten, dense: 2, conv: 3, pair: {n: [1, 7]}]}"},
	} {
		t.Run(c.set, func(t *testing.T) {
			got := load(t, c.base, c.set)
			same(t, got, load(t, c.want))
			wantFaults(t, got.faults.Warnings())
		})
	}
	equal(t, "the last of two", load(t, "seed: 1", "seed=2", "seed=3").valid(t).Seed, 3)
}

func TestOverridesThatCannotApply(t *testing.T) {
	inFolder(t)
	for set, want := range map[string]string{
		"train.epoch=2":             `unknown key "epoch" in train; did you mean "epochs"?`,
		"device.mesj=null":          `unknown key "mesj" in device; did you mean "mesh"?`,
		"train.epochs=x":            "train.epochs needs a whole number",
		"train.epochs.a=1":          `train.epochs is a whole number (at least 1), and has no "a" inside`,
		"stages.2.batch.size=1":     "stages has no item 2; its positions run from 0 to 1",
		"stages.-1=shuffle":         "stages has no item -1",
		"stages.batch.size=1":       "stages is a list; pick an item by its position",
		"loss.0=mse":                "loss has no items",
		"optimizer.learning_rate=1": `"learning_rate" is an option of adam; write optimizer.adam.learning_rate`,
		"optimizer.adan.beta1=1":    `unknown optimizer "adan"; did you mean "adam"?`,
		"vars=3":                    "vars needs a mapping",
	} {
		wantFaults(t, load(t, "stages: [shuffle, batch: 2]\noptimizer: adam", set).faults.Errors(), "--set "+set+": "+want)
	}
}

func TestOverridesThatMayBeSlipsWarn(t *testing.T) {
	inFolder(t)
	l := load(t, "vars: {batch: 1}\nstages: [shuffle]", "vars.bacth=2", "stages.0.batch.size=2").valid(t)
	wantFaults(t, l.faults.Warnings(), "--set stages…stages.0 was shuffle, and is now batch", `--set vars…did you mean "batch"?`)
}

func TestMalformedOverrides(t *testing.T) {
	for arg, want := range map[string]string{
		"seed": "needs PATH=VALUE", "seed=": "needs a value", "=1": "not a path", "a..b=1": "not a path", "a[0]=1": "not a path",
		"a=[1": "invalid YAML", "a={b:1}": "a space after the colon", "extends=a": "used up", "x-a=1": "used up",
	} {
		_, err := schema.ParseOverride(arg)
		if err == nil {
			t.Fatalf("%q was accepted", arg)
		}
		wantFaults(t, []schema.Fault{{Message: err.Error()}}, "--set "+arg+": …"+want)
	}
}
