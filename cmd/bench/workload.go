package main

import (
	"fmt"
	"path/filepath"
	"strconv"

	"gopkg.in/yaml.v3"
)

// A workload is specs/NAME.yaml, and the function of that name in the peers' scripts.
// The size of a run is its number of epochs, or of images if it only predicts.
type workload struct {
	name       string
	data       *dataset // nil if it reads no files
	images     int      // if it only predicts, the most images that it can read
	bfloat16   bool     // it is raced only on a processor with bfloat16 products
	tensorFlow bool     // TensorFlow's script has it too
}

func (w workload) String() string { return w.name }

var unet = workload{name: "unet", data: isbi, tensorFlow: true}

var workloads = []workload{
	{name: "feed", tensorFlow: true},
	{name: "lgamma", tensorFlow: true},
	{name: "augment", data: isbi, tensorFlow: true},
	{name: "jpeg", data: photos, tensorFlow: true},
	{name: "recipe", data: photos},
	{name: "mlp", data: fashion, tensorFlow: true},
	{name: "cnn", data: fashion, tensorFlow: true},
	unet,
	{name: "unet-infer", data: isbi, images: stackPages, tensorFlow: true},
	{name: "resnet-infer", images: 16000},
	{name: "gpt"},
	{name: "vit"},
	{name: "unet3d"},
	{name: "mbconv"},
	{name: "gpt-bf16", bfloat16: true},
	{name: "resnet-bf16", bfloat16: true},
	{name: "resnet18"},
	{name: "depthwise"},
	{name: "odd"},
	{name: "batch1"},
	{name: "convnext"},
	{name: "resnext"},
	{name: "large-kernels"},
	{name: "strided"},
	{name: "long-context"},
	{name: "embedding"},
	{name: "lenet", data: fashion},
}

func (w workload) predicts() bool { return w.images > 0 }

func (w workload) spec() string { return "specs/" + w.name + ".yaml" }

// samples is what one more epoch or image adds to a run.
func (w workload) samples() (int, error) {
	text, err := files.ReadFile(w.spec())
	if err != nil {
		return 0, err
	}
	var spec struct{ Vars struct{ Samples int } }
	err = yaml.Unmarshal(text, &spec)
	return spec.Vars.Samples, err
}

// sizeKey is the key of the spec that sets the size of a run.
func (w workload) sizeKey() string {
	if w.predicts() {
		return "vars.images"
	}
	return "train.epochs"
}

// maxSize is the size of the longest run.
func (w workload) maxSize() int {
	if w.predicts() {
		return w.images
	}
	return 1000
}

// pipeRun is the command line that runs a spec on the CPU.
func (b *bench) pipeRun(spec string, sets ...string) []string {
	args := []string{b.options.pipe, "run", spec, "--device", "cpu"}
	for _, set := range sets {
		args = append(args, "--set", set)
	}
	return args
}

// pipeContender is pipe as a contender, with some of the workload's spec overridden.
func (b *bench) pipeContender(w workload, name string, sets ...string) contender {
	return contender{name: name, env: b.dataVariables(), command: func(size, _ int) []string {
		return append(b.pipeRun(filepath.Join(b.dir, w.spec()), sets...), "--set", fmt.Sprint(w.sizeKey(), "=", size))
	}}
}

// peerContender is a peer's script as a contender.
func (b *bench) peerContender(w workload, p peer) contender {
	script := filepath.Join(b.dir, "peers", p.id+"_peer.py")
	env := append(b.dataVariables(), "PIPE_BENCH_SCRATCH="+b.dir)
	return contender{name: p.name, env: env, command: func(size, samples int) []string {
		return []string{p.python, "-B", script, w.name, "--samples", strconv.Itoa(samples), "--epochs", strconv.Itoa(size)}
	}}
}
