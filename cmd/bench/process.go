package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// A process is a command that takes --out FOLDER, and adds a line to metrics.jsonl there as each epoch ends.
type process struct {
	args, env []string
	poll      time.Duration // how often the file is read
}

// A trace is what was observed of a process from outside.
type trace struct {
	wall       time.Duration
	epochs     []time.Duration // from the launch to each line
	loss       *float64        // the first epoch's loss, if it has one
	peakMemory int64           // resident bytes, or 0 if that is not known
}

// watch runs the process to its end, in a folder under dir that it then removes.
func (p process) watch(ctx context.Context, dir string) (trace, error) {
	dir, err := os.MkdirTemp(dir, "run-")
	if err != nil {
		return trace{}, err
	}
	defer os.RemoveAll(dir)

	var log bytes.Buffer
	c := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	c.Args, c.Env = append(c.Args, "--out", dir), append(os.Environ(), p.env...)
	c.Stdout, c.Stderr = &log, &log
	c.Cancel = func() error { return c.Process.Signal(os.Interrupt) } // which mpirun passes on to its ranks
	c.WaitDelay = 5 * time.Second

	resetOwnPeak()
	t, err := p.follow(c, filepath.Join(dir, "metrics.jsonl"))
	if err != nil {
		return t, fmt.Errorf("%w\n%s", err, tail(log.Bytes()))
	}
	t.peakMemory = peakMemory(c.ProcessState)
	return t, nil
}

// follow runs c, and notes when each line of the file arrives.
func (p process) follow(c *exec.Cmd, file string) (t trace, err error) {
	ticker := time.NewTicker(p.poll)
	defer ticker.Stop()
	start, ended := time.Now(), make(chan error)
	go func() { ended <- c.Run() }()

	var lines []byte
	for running := true; running; {
		select {
		case err = <-ended:
			running = false
		case <-ticker.C:
		}
		lines, _ = os.ReadFile(file) // It does not exist until an epoch has ended.
		t.wall = time.Since(start)
		for range bytes.Count(lines, []byte("\n")) - len(t.epochs) {
			t.epochs = append(t.epochs, t.wall)
		}
	}
	t.loss = firstLoss(lines)
	return t, err
}

func firstLoss(lines []byte) *float64 {
	var epoch struct{ Loss *float64 }
	if json.NewDecoder(bytes.NewReader(lines)).Decode(&epoch) != nil {
		return nil
	}
	return epoch.Loss
}
