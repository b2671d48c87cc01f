package main

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// workshop runs real processes on testdata/steps.yaml.
type workshop struct {
	*testing.T
	dir string
}

func (w workshop) args(out string, set ...string) []string {
	args := []string{"pipe", "run", "testdata/steps.yaml", "--device", "cpu", "--out", filepath.Join(w.dir, out), "--resume"}
	for _, s := range set {
		args = append(args, "--set", s)
	}
	return args
}

func (w workshop) start(args ...string) (*exec.Cmd, *bytes.Buffer) {
	w.Helper()
	c, output := exec.CommandContext(w.Context(), args[0], args[1:]...), new(bytes.Buffer)
	c.Stdout, c.Stderr = output, output
	if err := c.Start(); err != nil {
		w.Fatal(err)
	}
	return c, output
}

func (w workshop) run(args ...string) string {
	w.Helper()
	c, output := w.start(args...)
	if err := c.Wait(); err != nil {
		w.Fatalf("%v: %v\n%s", args, err, output)
	}
	return output.String()
}

func (w workshop) wantSameFiles(out, other string, names ...string) {
	w.Helper()
	for _, name := range names {
		got, err := os.ReadFile(filepath.Join(w.dir, out, name))
		want, otherErr := os.ReadFile(filepath.Join(w.dir, other, name))
		if err = errors.Join(err, otherErr); err != nil || !bytes.Equal(got, want) {
			w.Errorf("%s differs: %v", name, err)
		}
	}
}

func TestARunThatIsKilledAgainAndAgainEndsWithTheSameBits(t *testing.T) {
	w := workshop{t, t.TempDir()}
	w.run(w.args("whole")...)

	// Each life lasts until it has saved a few more checkpoints, and a random moment beyond.
	moments, kills := rand.New(rand.NewPCG(1, 2)), 0
	for newest := ""; ; kills++ {
		c, output := w.start(w.args("parts")...)
		ended := make(chan error, 1)
		go func() { ended <- c.Wait() }()
		for saves := moments.IntN(4); saves > 0 && len(ended) == 0; time.Sleep(200 * time.Microsecond) {
			if files, _ := filepath.Glob(filepath.Join(w.dir, "parts/checkpoints/step-*")); len(files) > 0 && files[len(files)-1] != newest {
				newest, saves = files[len(files)-1], saves-1
			}
		}
		time.Sleep(time.Duration(moments.IntN(8000)) * time.Microsecond)
		_ = c.Process.Kill() // It may have ended by itself.
		err := <-ended
		if strings.Contains(output.String(), "damaged") || c.ProcessState.Exited() && err != nil && runtime.GOOS != "windows" {
			t.Fatalf("after %d kills: %v\n%s", kills, err, output)
		}
		if err == nil {
			break
		}
	}
	if kills < 5 {
		t.Errorf("the run was killed only %d times", kills)
	}
	w.wantSameFiles("parts", "whole", "weights.safetensors", "metrics.jsonl", "metrics.csv", "checkpoints/best.safetensors")
}

func TestASignalEndsARunWhoseWorkersAreAsleep(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		w := workshop{t, t.TempDir()}
		c, output := w.start(w.args("run", "vars.delay=1h")...)
		if !appears(filepath.Join(w.dir, "run", "metrics.csv")) {
			t.Fatal("the run never began")
		}
		if err := errors.Join(c.Process.Signal(signal), c.Process.Signal(signal), c.Wait()); c.ProcessState.ExitCode() != 128+int(signal) {
			t.Errorf("after %v: %v\n%s", signal, err, output)
		}
		if !appears(filepath.Join(w.dir, "run", "checkpoints", "step-00000000.safetensors")) {
			t.Errorf("%v left no checkpoint", signal)
		}
	}
}

func TestARunWhoseOutputIsClosedSavesACheckpoint(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	w := workshop{t, t.TempDir()}
	args := w.args("run", "train.epochs=100000", "callbacks=[csv_logger]")
	c := exec.CommandContext(t.Context(), args[0], args[1:]...)
	output, err := c.StdoutPipe()
	c.Stderr = c.Stdout
	if err := errors.Join(err, c.Start()); err != nil || !appears(filepath.Join(w.dir, "run", "metrics.jsonl")) {
		t.Fatal("the run never began: ", err)
	}
	if err := errors.Join(output.Close(), c.Wait()); c.ProcessState.ExitCode() != 128+int(syscall.SIGPIPE) {
		t.Errorf("the run ended with %v", err)
	}
	summary, err := os.ReadFile(filepath.Join(w.dir, "run", "summary.json"))
	checkpoints, _ := filepath.Glob(filepath.Join(w.dir, "run", "checkpoints", "step-*"))
	if err != nil || len(checkpoints) != 1 || !bytes.Contains(summary, []byte(`"status": "interrupted"`)) {
		t.Errorf("the run left %v, and the summary %s: %v", checkpoints, summary, err)
	}
}
