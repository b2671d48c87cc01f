// Bench compares the speed of pipe with that of its peers, tuned PyTorch and TensorFlow scripts, on the same cores.
// It prints the results as Markdown.
//
//	go run ./cmd/bench -install ~/.cache/pipe-bench/peers   # installs the peers with micromamba, then runs everything
//	go run ./cmd/bench -rounds 1 -span 2s                   # every figure once
//	go run ./cmd/bench -sections race -workloads mlp,cnn
//
// Without -install, TORCH_PYTHON and TF_PYTHON name the peers' interpreters. The peers and peak memory need Linux.
// The mesh section passes its environment to mpirun, and Open MPI refuses to run as root unless that allows it.
//
// A workload is specs/NAME.yaml, and the same work in the scripts under peers, all in float32. No contender may
// reuse a stage's output in the next epoch unless the spec says cache, but the peers hold Fashion-MNIST in memory.
//
// Each contender is a process that is timed from outside, from the first line of its metrics.jsonl to the last, so
// that start-up and compilation drop out. A workload that only predicts has no epochs. Its time is the difference
// between a run on several images and a run on one.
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
