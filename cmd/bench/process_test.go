package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const fakeVariable = "PIPE_BENCH_FAKE"

func TestMain(m *testing.M) {
	if os.Getenv(fakeVariable) != "" {
		os.Exit(fakeMain(os.Args[1:]))
	}
	goleak.VerifyTestMain(m)
}

// fakeMain is a contender that takes EPOCHS --out FOLDER, and ends with half a line.
func fakeMain(args []string) int {
	epochs, err := strconv.Atoi(args[0])
	if err != nil {
		fmt.Fprintln(os.Stderr, "the fake cannot count to", args[0])
		return 3
	}
	var lines []byte
	for epoch := range epochs {
		lines = fmt.Appendf(lines, "{\"loss\": %d.5}\n", epoch)
	}
	if os.WriteFile(filepath.Join(args[2], "metrics.jsonl"), append(lines, `{"lo`...), 0o666) != nil {
		return 1
	}
	return 0
}

func fake(epochs string) process {
	return process{[]string{os.Args[0], epochs}, []string{fakeVariable + "=1"}, pollPeriod}
}

func TestWatchingCountsWholeLinesAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	seen, err := fake("3").watch(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	if len(seen.epochs) != 3 || seen.loss == nil || *seen.loss != 0.5 {
		t.Errorf("saw %+v, want 3 epochs and a first loss of 0.5", seen)
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestAChildsPeakMemoryIsItsOwn(t *testing.T) {
	if os.WriteFile("/proc/self/clear_refs", []byte("5"), 0) != nil {
		t.Skip("needs a Linux that can reset a peak")
	}
	const ballast = 256 << 20
	runtime.KeepAlive(slices.Repeat([]byte{1}, ballast))
	seen, err := fake("1").watch(t.Context(), t.TempDir())
	if err != nil || seen.peakMemory <= 0 || seen.peakMemory >= ballast {
		t.Errorf("got a peak of %d and the error %v, want less than the parent's %d", seen.peakMemory, err, ballast)
	}
}

func TestAContestReportsAndDropsAContenderThatFails(t *testing.T) {
	var turns []string
	entrant := func(name string) contender {
		return contender{name: name, env: fake("").env, command: func(int, int) []string {
			turns = append(turns, name)
			return fake(name).args
		}}
	}
	var log strings.Builder
	b := &bench{options: options{method: method{rounds: 2, span: time.Second}}, out: io.Discard, log: &log, dir: t.TempDir()}
	results, err := b.measureInTurns(t.Context(), unet, entrant("3"), entrant("many"))
	if err != nil || !results[0].failed || !results[1].failed || !slices.Equal(turns, []string{"3", "many"}) {
		t.Errorf("got %v and the error %v after the turns %v, want each to fail once", results, err, turns)
	}
	for _, want := range []string{"unet, 3: it reported 3 of 2 epochs", "unet, many: exit status 3\nthe fake cannot count to many"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log is %q, and lacks %q", log.String(), want)
		}
	}
}
