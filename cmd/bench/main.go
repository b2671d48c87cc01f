// Bench compares the speed of pipe with that of its peers, tuned scripts for PyTorch, TensorFlow and ONNX Runtime,
// on the same cores. It prints the results as Markdown.
//
//	go run ./cmd/bench -install ~/.cache/pipe-bench/peers   # installs the peers with micromamba, then runs everything
//	go run ./cmd/bench -rounds 1 -span 2s                   # every figure once
//	go run ./cmd/bench -sections race -workloads mlp,cnn
//
// Without -install, TORCH_PYTHON, TF_PYTHON and ONNX_PYTHON name the peers' interpreters. The peers and peak memory
// need Linux, and torch.compile needs g++.
// The mesh section passes its environment to mpirun, and Open MPI refuses to run as root unless that allows it.
//
// A workload is specs/NAME.yaml, and the same work in the scripts under peers. All are in float32, but for those named
// bf16, which are raced only on a processor with avx512_bf16. No contender may reuse a stage's output in the next
// epoch unless the spec says cache, but the peers hold Fashion-MNIST in memory.
//
// PyTorch runs eager or under torch.compile, whichever was faster in a trial. To repeat the trial, race with
// PIPE_BENCH_FORM=eager and with PIPE_BENCH_FORM=compiled. A workload's first compilation takes about a minute.
//
// Each contender is a process that is timed from outside, from the first line of its metrics.jsonl to the last, so
// that start-up and compilation drop out. Its first run is short and does not count, so peak memory is that of a
// run with warm caches. Where a workload only predicts, a peer writes a line for each image, and pipe's time is the
// difference between a run on several images and a run on one.
//
// The exit status is 1 if a contender failed, and 2 if the command line is wrong.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	o, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, o, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
