package schema_test

import (
	"fmt"
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/pipe/pipe/schema"
)

func TestEveryTypeDecodes(t *testing.T) {
	inFolder(t)
	l := load(t, wholeSpec).valid(t)
	fields := l.Source.Value.(*arrays).Fields
	equal(t, "name", l.Name, "2024-01-01")
	equal(t, "fields", fields.Names(), []string{"x", "y"})
	equal(t, "x", fields[0].Value, absolute(t, "data/x.npz")+"#a//b")
	equal(t, "y", fields[1].Value, absolute(t, "y$.npy"))
	equal(t, "filter", l.Stages[1].Value.(*mapStage).Ops[1].Value.(*expr).Value, "max(a, b) < 1_6")
	equal(t, "batch", l.Stages[2].Value.(*batch), &batch{Size: 16})
	equal(t, "weights", l.Model.Weights, &weights{Path: absolute(t, "w.safetensors")})
	equal(t, "loss", l.Loss[0].Value.(*mse), &mse{Weight: 1})
	equal(t, "rate", l.Optimizer.Value.(*adam).Rate.Value.(*cosine), &cosine{Initial: 0.125})
	equal(t, "train", l.Train, train{Epochs: 10, StepTime: 20 * time.Millisecond})
	equal(t, "limit", l.Device.Limit, 3<<29)
	equal(t, "growth", l.Device.Growth, false)
	equal(t, "cuda", l.Device.CUDA, &device{Kind: "auto", Threads: 4, Growth: true})
	equal(t, "number fill", l.Fills[0].Value, fill{All: 1e-7})
	equal(t, "mapping fill", l.Fills[1].Value.ByField[0].Value, 255)
	equal(t, "text fill", l.Fills[2].Value, fill{Word: "hey!"})
	equal(t, "ratio", l.Ranges[0].Value, [2]float32{0.75, 4.0 / 3})
	peer, _ := l.Peers.Get("home")
	equal(t, "peer", peer, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
}

func TestAbsentAndNullOptionsGetTheirDefaults(t *testing.T) {
	inFolder(t)
	l := load(t, "optimizer: {adam: }\ntrain: {epochs: null}\nmodel:").valid(t)
	equal(t, "train", l.Train, train{Epochs: 1})
	equal(t, "device", l.Device, device{Kind: "auto", Growth: true})
	equal(t, "model", l.Model, nil)
	equal(t, "source", l.Source.Value, nil)
	equal(t, "init", l.Init.Kind, "zeros")
	equal(t, "rate", l.Optimizer.Value.(*adam).Rate.Value.(*constant), &constant{1e-3})
}

func TestNumberForms(t *testing.T) {
	inFolder(t)
	for text, want := range map[string]uint64{"010": 10, "1e3": 1000, "1_000": 1000, "8/2": 4, "2.0": 2, "+7": 7, "18446744073709551615": math.MaxUint64} {
		equal(t, text, load(t, "seed: "+text).valid(t).Seed, want)
	}
	for text, want := range map[string]float64{"1e-4": 1e-4, "1/255": 1.0 / 255, "-.5": -0.5, "3.": 3, "010/08": 1.25, "1 / 4": 0.25} {
		equal(t, text, load(t, "fills: {a: "+text+"}").valid(t).Fills[0].Value.All, want)
	}
	for text, want := range map[string]schema.Bytes{"200MB": 200e6, "8GiB": 8 << 30, "1.5 kb": 1500, "4096": 4096, "12B": 12, "0.1KiB": 102} {
		equal(t, text, load(t, "device: {memory_limit: "+text+"}").valid(t).Device.Limit, want)
	}
	for text, want := range map[string]bool{"yes": true, "On": true, "TRUE": true, "no": false, "off": false} {
		equal(t, text, load(t, "device: {memory_growth: "+text+"}").valid(t).Device.Growth, want)
	}
}

func TestBytesPrint(t *testing.T) {
	for size, want := range map[schema.Bytes]string{0: "0B", 999: "999B", 200e6: "200MB", 8 << 30: "8GiB", 3 << 29: "1.5GiB", 1234567: "1.2MiB"} {
		equal(t, fmt.Sprint(int64(size)), size.String(), want)
	}
}

func TestEachMistakeGivesOneError(t *testing.T) {
	inFolder(t)
	for text, want := range map[string]string{
		"trian: {}":                          `1:1: unknown key "trian" in the spec; did you mean "train"?`,
		"train: {zzz: 1}":                    `1:9: unknown key "zzz" in train; use one of epochs, split, step_time`,
		"train: 3":                           `1:8: train needs a mapping such as {epochs: …}, not 3`,
		"train: {epochs: 2.7}":               `1:17: train.epochs needs a whole number (at least 1), not 2.7`,
		"train: {epochs: 1e-4}":              `1:17: train.epochs needs a whole number`,
		"train: {epochs: 0}":                 `1:17: train.epochs must be at least 1, not 0`,
		"train: {split: 1}":                  `1:16: train.split must be above 0 and below 1, not 1`,
		"train: {split: 1e-999}":             `1:16: train.split must be above 0`,
		"train: {split: 1/0}":                `1:16: train.split needs a number`,
		"train: {split: .nan}":               `1:16: train.split needs a number`,
		"train: {step_time: 20}":             `1:20: train.step_time needs a duration such as 20ms`,
		"train: {step_time: 2h}":             `1:20: train.step_time must be at most 1h`,
		"train:\n  epochs:3":                 `2:3: train needs …a colon needs a space after it: "epochs: 3"`,
		"seed: -1":                           `1:7: seed must be at least 0`,
		"seed: 1e30":                         `1:7: seed cannot hold 1e30`,
		"device: {index: 128}":               `1:17: device.index cannot hold 128`,
		"device: {kind: cude}":               `1:16: device.kind needs one of auto, cpu, cuda, not "cude"; did you mean "cuda"?`,
		"device: {threads: many}":            `1:19: device.threads needs a whole number (at least 1) or auto, not "many"`,
		"device: {memory_limit: 4G}":         `1:24: device.memory_limit needs a size such as 200MB or 8GiB`,
		"device: {memory_growth: 1}":         `1:25: device.memory_growth needs true or false, not 1`,
		"name: [a]":                          `1:7: name needs text, not a list of 1`,
		"stages: shuffle":                    `1:9: stages needs a list (each a stage), not "shuffle"`,
		"stages: [shufle]":                   `1:10: unknown stage "shufle"; did you mean "shuffle"?`,
		"stages: [batch]":                    `1:10: batch needs "size"; give a whole number (at least 1)`,
		"stages: [batch: {sise: 3}]":         `1:18: unknown key "sise" in batch; did you mean "size"?`,
		"stages: [batch: {batch_size: 3}]":   `1:18: unknown key "batch_size" in batch; did you mean "size"?`,
		"stages: [shuffle: 3]":               `1:19: shuffle needs no options, not 3`,
		"stages: [shuffle: {a: 3}]":          `1:20: unknown key "a" in shuffle, which takes no options`,
		"stages: [shuffle, null, prefetch]":  `1:19: stages.1 is empty, and a list cannot hold null`,
		"stages:\n- batch:64":                `2:3: unknown stage "batch:64"; a colon needs a space after it`,
		"stages:\n- batch:\n  size: 3":       `3:3: "size" is beside batch, not inside it; indent it further`,
		"stages:\n- batch: 3\n  shuffle:":    `3:3: "batch" and "shuffle" share one stage`,
		"stages: [{type: batch, size: 3}]":   `1:24: one stage is one key`,
		"stages: [clip: {min: 2, max: 1}]":   `1:22: min is above max`,
		"stages: [clip: {min: 2, max: x}]":   `1:30: clip.max needs a number`,
		"loss: {mse: [1]}":                   `1:13: mse.weight needs a number, not a list of 1`,
		"optimizer: {adam: 0}":               `1:19: adam.learning_rate must be above 0`,
		"optimizer: {adam: constant}":        `1:19: unknown schedule "constant"; use one of cosine, or a number`,
		"source: arrays":                     `1:9: arrays needs "fields"`,
		"source: {arrays: {x: }}":            `1:19: arrays.fields.x needs a path, not an empty value`,
		"source: {arrays: {x: ''}}":          `1:22: arrays.fields.x needs a path, not empty text`,
		"source: {arrays: {x: 'gs://b/x'}}":  `1:22: arrays.fields.x starts with gs://, which cannot be read`,
		"model:\n  weights: w":               `1:1: model needs "layers"`,
		"fills: {a: [1]}":                    `1:12: fills.a needs text, or a number, or a mapping (each value a number), not a list of 1`,
		"ranges: {a: [1, 2, 3]}":             `1:13: ranges.a needs a list of 2 (each a number), not a list of 3`,
		"ranges: {a: [1, 1e39]}":             `1:17: ranges.a.1 cannot hold 1e39`,
		"peers: {a: b}":                      `1:12: peers.a: ParseAddr`,
		"vars: {n: x}\ntrain: {epochs: $n}":  `2:17: train.epochs needs …, not "x" ($n is set at s.yaml:1:11)`,
		"x-a: &a [bad]\nstages: *a\nloss: ~": `1:10: unknown stage "bad"`,
	} {
		t.Run(text, func(t *testing.T) { wantFaults(t, load(t, text).faults.Errors(), "s.yaml:"+want) })
	}
}

func TestDecodingGoesOnAfterAnError(t *testing.T) {
	inFolder(t)
	l := load(t, "train: {epochs: x, split: y}\nstages: [zzz, batch: 2, batch: z]\ndevice: {kind: cpu}")
	wantFaults(t, l.faults.Errors(), "s.yaml:1:17", "s.yaml:1:27", "s.yaml:2:10", "s.yaml:2:32")
	equal(t, "train", l.Train, train{Epochs: 1})
	equal(t, "unknown kind", l.Stages[0].Value, nil)
	equal(t, "good stage", l.Stages[1].Value.(*batch).Size, 2)
	equal(t, "broken", []bool{l.Broken(), l.Stages[0].Broken(), l.Stages[2].At("size").Broken()}, []bool{true, true, true})
	equal(t, "whole", []bool{l.Stages[1].Broken(), l.At("device").Broken(), l.At("loss").Broken()}, []bool{false, false, false})
}

func TestAnOptionThatMayBeMisspeltIsBroken(t *testing.T) {
	inFolder(t)
	l := load(t, "optimzer: adam\nseed: 1")
	equal(t, "absent and written", []bool{l.Optimizer.Broken(), l.At("seed").Broken()}, []bool{true, false})
}

func TestPlaces(t *testing.T) {
	inFolder(t)
	l := load(t, "stages:\n  - batch: 4\n  - map: [shuffle]\nloss: {mse: 2}\nsource: {arrays: {x: a}}").valid(t)
	entry := l.Source.Value.(*arrays).Fields[0]
	for _, c := range []struct {
		place schema.Place
		want  string
	}{
		{l.Stages[0].Place, "2:5"},
		{l.Stages[0].At("size"), "2:12"},
		{l.Stages[0].At("drop_remainder"), "2:5"},
		{l.doc.Root().At("stages").Item(1).At("ops").Item(0), "3:11"},
		{l.At("loss").Item(0).At("weight"), "4:13"},
		{entry.Place, "5:19"},
		{l.Source.At("fields").At("x"), "5:22"},
		{l.At("train").At("epochs").At("nothing"), "1:1"},
		{schema.Place{}.At("a").Item(1), "0:0"},
	} {
		at := c.place.Position()
		equal(t, "position", fmt.Sprintf("%d:%d", at.Line, at.Column), c.want)
	}
	equal(t, "written", []bool{l.Stages[0].Has("size"), l.Stages[0].Has("drop_remainder"), l.Has("init")}, []bool{true, false, false})
}
