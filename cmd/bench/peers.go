package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A peer is a framework that pipe is raced against.
type peer struct {
	name     string
	id       string   // the name of its script and of its conda environment
	variable string   // the environment variable that names its interpreter
	module   string   // its Python module
	conda    []string // its conda packages
	runs     func(workload) bool

	python, version string // once it is found
}

var (
	torch = peer{
		name: "PyTorch", id: "torch", variable: "TORCH_PYTHON", module: "torch",
		conda: []string{"pytorch-cpu=2.13", "torchvision=0.28"},
		runs:  func(workload) bool { return true },
	}
	tensorFlow = peer{
		name: "TensorFlow", id: "tf", variable: "TF_PYTHON", module: "tensorflow",
		conda: []string{"tensorflow-cpu=2.19.1"},
		runs:  func(w workload) bool { return w.tensorFlow },
	}
	onnxRuntime = peer{
		name: "ONNX Runtime", id: "onnx", variable: "ONNX_PYTHON", module: "onnxruntime",
		// This PyTorch only exports the models. It is the newest that can share a protobuf with onnx.
		conda: []string{"onnxruntime=1.24", "onnx=1.21", "pytorch-cpu=2.10"},
		runs:  workload.predicts,
	}

	peers = []peer{torch, tensorFlow, onnxRuntime}
)

// findPeers keeps the peers that can be imported, and makes a note of each other one.
func (b *bench) findPeers(ctx context.Context) (err error) {
	if !b.hasSection("race") {
		return nil
	}
	for _, p := range peers {
		if p.python = os.Getenv(p.variable); b.options.install != "" {
			if p.python, err = b.installPeer(ctx, p); err != nil {
				return err
			}
		}
		if p.python == "" {
			b.notes = append(b.notes, fmt.Sprintf("%s is left out: set %s, or use -install.", p.name, p.variable))
			continue
		}
		script := fmt.Sprintf("import numpy, PIL, %s as peer; print(peer.__version__)", p.module)
		if p.version, err = output(exec.CommandContext(ctx, p.python, "-c", script)); err != nil {
			fmt.Fprintln(b.log, err)
			b.notes = append(b.notes, fmt.Sprintf("%s is left out: its Python cannot import %s, numpy and PIL.", p.name, p.module))
			continue
		}
		b.peers = append(b.peers, p)
	}
	return ctx.Err()
}

// installPeer makes the peer's environment unless it is there, and gives its interpreter.
func (b *bench) installPeer(ctx context.Context, p peer) (python string, err error) {
	prefix, err := filepath.Abs(filepath.Join(b.options.install, p.id))
	if err != nil {
		return "", err
	}
	python, complete := filepath.Join(prefix, "bin", "python"), filepath.Join(prefix, ".complete")
	if exists(complete) {
		return python, nil
	}
	fmt.Fprintln(b.log, "installing", p.name, "in", prefix)
	create := exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--prefix", prefix,
		"--override-channels", "--channel", "conda-forge", "python=3.12", "numpy", "pillow")
	create.Args = append(create.Args, p.conda...)
	if _, err := output(create); err != nil {
		return "", fmt.Errorf("installing %s: %w", p.name, err)
	}
	return python, os.WriteFile(complete, nil, 0o666)
}
