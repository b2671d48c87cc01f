package command_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
	"github.com/pipe/pipe/stages/internal/source/sourcetest"
)

// TestMain lets the test binary stand in for a generator.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "generate" {
		generate(os.Args[2])
		return
	}
	if len(os.Args) == 3 && os.Args[1] == "host" {
		host(os.Args[2])
		return
	}
	goleak.VerifyTestMain(m)
}

// host prints the field i of a spec's first batch, and then waits to be killed.
func host(spec string) {
	it, err := sourcetest.Compile(spec, stages.Part{}).Train.Open(context.Background(), stages.Options{})
	if err != nil {
		return
	}
	defer it.Close()
	if b, err := it.Next(context.Background()); err == nil {
		fmt.Println(tensor.View[int64](b.Fields[1].Data))
		time.Sleep(time.Minute)
	}
}

func generate(behaviour string) {
	seed, _ := strconv.Atoi(os.Getenv("PIPE_SEED"))
	pass, _ := strconv.Atoi(os.Getenv("PIPE_PASS"))
	x := sourcetest.NpyOf(tensor.Of([]int32{int32(seed), int32(pass)}, 2))
	sample := func(i int64) string { return x + sourcetest.NpyOf(tensor.Of([]int64{i}, 1).Row(0)) }
	_ = os.WriteFile("started", nil, 0o644)
	fmt.Fprint(os.Stderr, strings.Repeat("chatter\n", 2000), "\x1b[31mlast words\n")
	switch behaviour {
	case "count":
		fmt.Print(sample(0), sample(1), sample(2), sample(3))
	case "die":
		fmt.Print(sample(0))
		os.Exit(3)
	case "stop short":
		fmt.Print(sample(0), x)
	case "misshape":
		fmt.Print(sample(0), sourcetest.NpyOf(tensor.New(tensor.Int32, 3)))
	case "vary":
		for _, n := range []int{2, 0, 3, 2} {
			fmt.Print(sourcetest.NpyOf(tensor.Of([]int32{1, 2, 3}[:n], n)), sample(int64(n))[len(x):])
		}
	case "chat":
		fmt.Print("hello")
	case "hang":
		signal.Ignore(syscall.SIGTERM)
		child := exec.Command(os.Args[0], "generate", "sleep")
		child.Stdout = os.Stdout
		_ = child.Start()
		fmt.Print(sample(int64(os.Getpid())), sample(int64(child.Process.Pid)))
		fallthrough
	case "sleep":
		time.Sleep(time.Minute)
	}
}

func commandOf(t *testing.T, behaviour string) string {
	program, err := os.Executable()
	sourcetest.Must(t, err)
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	return fmt.Sprintf("{command: {run: [%q, generate, %s], fields: [{name: x, shape: [2], dtype: int32}, {name: i, dtype: int64}]}}", program, behaviour)
}

func TestAGeneratorStartsAnewForEachPassAndNotBefore(t *testing.T) {
	path := sourcetest.WriteSpec(t, "train: {stages: [take: 1, repeat: 2], source: "+commandOf(t, "count")+"}", nil)
	d, started := sourcetest.Compile(path, stages.Part{}).Train, filepath.Join(filepath.Dir(path), "started")
	if _, err := os.Stat(started); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("compiling started the generator: %v", err)
	}
	sourcetest.WantSamples(t, d, "int32[2][7 0] int64[][0]", "int32[2][7 1] int64[][0]")
	if _, err := os.Stat(started); err != nil {
		t.Errorf("the generator did not run in the spec's folder: %v", err)
	}
}

func TestAGeneratorResumesExactly(t *testing.T) {
	sourcetest.WantResumes(t, commandOf(t, "count"), nil, 4)
}

func TestAGeneratorsFieldMayVaryInLength(t *testing.T) {
	d := sourcetest.Dataset(t, strings.Replace(commandOf(t, "vary"), "[2]", "[-1]", 1), "batch: {size: 2, pad: {x: 9}, lengths: [2, 3]}", nil)
	sourcetest.WantSamples(t, d, "int32[2 2][1 2 9 9] int64[2][2 0] bool[2 2][1 1 0 0]", "int32[2 3][1 2 3 1 2 9] int64[2][3 2] bool[2 3][1 1 1 1 1 0]")
}

func TestAFaultyGeneratorIsReportedWithItsStderr(t *testing.T) {
	for behaviour, want := range map[string]string{
		"die":        "failed after 1 samples: exit status 3",
		"stop short": "ended in the middle of sample 1",
		"misshape":   `for field "x" of sample 1, int32`,
		"chat":       `"hello" where a .npy record must start`,
		"idle":       "wrote no samples",
	} {
		sourcetest.WantRefusal(t, commandOf(t, behaviour), nil, want, "chatter\n     [31mlast words")
	}
	sourcetest.WantRefusal(t, "{command: {run: [./gone --fast], fields: [x]}}", nil, "no shell")
}
