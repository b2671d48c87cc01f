package infer_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

// drawer draws a valid spec that trains, validates, tests and predicts, and writes the files that it reads.
type drawer struct {
	rand    *rand.Rand
	project pipetest.Project

	loss   string
	folds  int
	half   bool // whether the activations have 16 bits
	images bool
	masks  bool // whether the model gives a class for each pixel
}

const (
	drawnSamples = 18
	drawnClasses = 3
	drawnSide    = 8
	drawnColumns = 4
)

func (d *drawer) pick(choices ...string) string { return choices[d.rand.IntN(len(choices))] }

// some keeps each choice by the toss of a coin.
func (d *drawer) some(choices ...string) (kept []string) {
	for _, choice := range choices {
		if d.rand.IntN(2) == 0 {
			kept = append(kept, choice)
		}
	}
	return kept
}

func list(items ...[]string) string {
	var all []string
	for _, some := range items {
		all = append(all, some...)
	}
	return "[" + strings.Join(all, ", ") + "]"
}

func one(item string) []string { return []string{item} }

func (d *drawer) spec() string {
	d.loss = d.pick("cross_entropy", "cross_entropy", "binary_cross_entropy", "mse", "mae")
	source, scaling := d.source()
	plain := list(one(scaling), d.some("identity"))
	augmented := plain
	if d.images && !d.masks {
		augmented = list(one(scaling), d.some("random_flip", "{random_brightness: 0.1}"))
	}
	batch := one(fmt.Sprintf("{batch: %d}", 3+d.rand.IntN(4)))
	ahead := func() []string { return d.some(d.pick("prefetch", "prefetch_to_device")) }
	train := list(d.some("cache", "shuffle"), one("{map: "+augmented+"}"), d.some("{repeat: 2}"), batch, ahead())
	evaluated := func(first ...string) string {
		return list(d.some(first...), one("{map: "+plain+"}"), d.some("cache"), batch, ahead())
	}

	validation, options := "{stages: "+evaluated()+"}", d.some("accumulate: 2", "validation_every: 2", "steps_per_execution: 2")
	switch d.rand.IntN(4) {
	case 0:
		d.folds, options = 2, append(options, "folds: 2")
	case 1:
		options = append(options, "validation_split: 0.3")
	default:
		validation = "{source: " + source + ", stages: " + evaluated() + "}"
	}
	precision := d.pick("float32", "float32", "tf32", "bfloat16", "float16")
	d.half = strings.HasSuffix(precision, "16")
	device := d.some("recompute: true", "check_numerics: true", "optimize_for: "+d.pick("balanced", "memory"),
		"mesh: "+d.pick("{replicas: 2}", "{stages: 2}", "{replicas: 2, stages: 2}"))
	// Some monitors are the wrong way up, so that the best epoch is seldom the last.
	monitor := func() string { return "monitor: " + d.pick("loss", "val_loss") + ", mode: " + d.pick("min", "max") }
	callbacks := d.some("{checkpoint: {"+monitor()+"}}", "{early_stopping: {"+monitor()+", patience: 9, restore_best: true}}",
		"{reduce_lr_on_plateau: {patience: 1}}", "csv_logger", "tensorboard")

	return strings.Join([]string{
		fmt.Sprint("seed: ", d.rand.IntN(1000)),
		"data:",
		"  train: {source: " + source + ", stages: " + train + "}",
		"  validation: " + validation,
		"  test: {source: " + source + ", stages: " + evaluated() + "}",
		"  predict: {source: " + source + ", stages: " + evaluated("shuffle") + "}",
		"model: " + d.layers(),
		"loss: " + d.loss,
		"metrics: " + d.metrics(),
		"optimizer: " + d.pick("{sgd: 0.05}", "{sgd: {learning_rate: 0.02, momentum: 0.9}}", "{adam: 0.01}", "{rmsprop: 0.005}",
			"{adamw: {learning_rate: {cosine_decay: {initial: 0.01, decay_steps: 99}}}}"),
		"train: {" + strings.Join(append(options, "epochs: 3"), ", ") + "}",
		"callbacks: " + list(callbacks),
		"device: {" + strings.Join(append(device, "precision: "+precision), ", ") + "}",
		"predict: output.npy",
	}, "\n")
}

// classes counts the values of the target, and outputs the model's last axis.
func (d *drawer) classes() (classes, outputs int) {
	if d.loss == "cross_entropy" {
		return drawnClasses, drawnClasses
	}
	return 2, 1
}

// source writes the samples in one of several formats. It gives their source, and the op that scales them.
func (d *drawer) source() (source, scaling string) {
	classes, _ := d.classes()
	p, kind := d.project, d.pick("vectors", "table", "pixels", "masks", "folders")
	labels := make([]int32, drawnSamples)
	for i := range labels {
		labels[i] = int32(i % classes)
	}
	switch d.images = kind != "vectors" && kind != "table"; kind {
	case "vectors":
		p.Array("x", d.noise(drawnSamples, drawnColumns))
	case "table":
		text := []byte("a,b,c,d,label\n")
		for _, label := range labels {
			text = fmt.Appendf(text, "%d,%d,%d,%d,%d\n", d.rand.IntN(255), d.rand.IntN(255), d.rand.IntN(255), d.rand.IntN(255), label)
		}
		p.Check(folder.WriteBytes(p.Path("table.csv"), text))
		return "{csv: {path: table.csv, fields: {x: [a, b, c, d], label: label}}}", "{normalize: {field: x}}"
	case "folders":
		for i, label := range labels {
			p.Picture(fmt.Sprintf("photos/class%d/%d.png", label, i), d.noise(drawnSide, drawnSide, 3))
		}
		return "{image_folder: photos}", d.pick("{rescale: 1/255}", "normalize")
	default:
		p.Array("x", d.noise(drawnSamples, drawnSide, drawnSide, 2))
	}
	target := tensor.Of(labels, drawnSamples)
	if d.masks = kind == "masks"; d.masks {
		target = d.noise(drawnSamples, drawnSide, drawnSide)
		for i := range target.Data {
			target.Data[i] %= byte(classes)
		}
	}
	p.Array("label", target)
	if d.images {
		return "{arrays: {image: x.npy, label: label.npy}}", d.pick("{rescale: 1/255}", "normalize")
	}
	return "{arrays: {x: x.npy, label: label.npy}}", "{rescale: {field: x, scale: 1/255}}"
}

func (d *drawer) noise(shape ...int) tensor.Tensor {
	t := tensor.New(tensor.Uint8, shape...)
	for i := range t.Data {
		t.Data[i] = byte(d.rand.IntN(256))
	}
	return t
}

func (d *drawer) layers() string {
	_, outputs := d.classes()
	activation := "activation: " + d.pick("tanh", "gelu", "silu", "leaky_relu")
	last := one(fmt.Sprintf("{dense: %d}", outputs))
	if !d.images {
		return list(one("{dense: {name: first, units: 6, "+activation+"}}"), d.some("layer_norm", "{dropout: 0.2}"),
			d.some("{dense: {name: second, units: 6}}, {"+d.pick("add", "concat")+": [first, second]}"), last)
	}
	body := append(one("{conv2d: {filters: 4, padding: same, "+activation+"}}"),
		d.some("batch_norm", "{depthwise_conv2d: {padding: same}}", "{group_norm: 2}", "{dropout: 0.2}")...)
	if d.masks {
		return list(body, d.some("max_pool2d, "+d.pick("upsample2d", "{conv2d_transpose: {filters: 4, kernel: 2, stride: 2}}")), last)
	}
	return list(body, d.some(d.pick("max_pool2d", "avg_pool2d")), one(d.pick("flatten", "global_avg_pool2d")), last)
}

func (d *drawer) metrics() string {
	if strings.HasSuffix(d.loss, "entropy") {
		return list(d.some("accuracy", "f1", "iou"))
	}
	return list(d.some("rmse", "r2"))
}
