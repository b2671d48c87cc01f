package budget

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const repository = "../../../.."

// build gives a binary that is ready for sampled runs.
func build(t *testing.T) (binary string) {
	binary = filepath.Join(t.TempDir(), "pipe")
	_, err := output(exec.Command("go", "build", "-o", binary, repository+"/cmd/pipe"))
	check(t, err)

	// A binary checks some kernels' results on its first run on a card, which a sampled run would fail.
	_, err = output(exec.Command(repository+"/.ci/with-standin", binary, "run", "../standin/testdata/replicas.yaml",
		"--device", "cuda", "--out", filepath.Join(t.TempDir(), "run")))
	check(t, err)
	return binary
}

// runner runs the command line on one spec, with the stand-ins for the driver and the libraries.
type runner struct {
	t      *testing.T
	binary string
	spec   []string // its file, and any flags
}

// pipe gives what a command prints, and the stand-in's counters.
func (r runner) pipe(capability int, verb string, flags ...string) (printed string, counts map[string]int) {
	r.t.Helper()
	file := filepath.Join(r.t.TempDir(), "counts")
	command := exec.Command(repository+"/.ci/with-standin", "--libraries", "--counts", file, r.binary, verb, "--device", "cuda")
	command.Args = slices.Concat(command.Args, r.spec, flags)
	command.Env = append(os.Environ(), fmt.Sprintf("PIPE_STANDIN=capability=%d memory=%d sample=64", capability, int64(80<<30)))
	printed, err := output(command)
	check(r.t, err)
	lines, err := os.ReadFile(file)
	check(r.t, err)
	counts = map[string]int{}
	for line := range strings.Lines(string(lines)) {
		name, number, _ := strings.Cut(strings.TrimSpace(line), " ")
		counts[name], err = strconv.Atoi(number)
		check(r.t, err)
	}
	return printed, counts
}

type plan struct {
	Launches   int `json:"launches"`
	BytesMoved int `json:"bytes_moved"`
	kernels    map[string]string
}

func (r runner) plan(capability int) (p plan) {
	r.t.Helper()
	folder := r.t.TempDir()
	printed, _ := r.pipe(capability, "plan", "--json", "--kernels", folder)
	check(r.t, json.Unmarshal([]byte(printed), &p))
	files, err := os.ReadDir(folder)
	check(r.t, err)
	p.kernels = map[string]string{}
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(folder, file.Name()))
		check(r.t, err)
		p.kernels[strings.TrimSuffix(file.Name(), ".ptx")] = string(text)
	}
	return p
}

// step gives what one more training step adds to the counters. A run's report predicts the batches that it trained on,
// so a spec must have only one.
func (r runner) step(capability int) map[string]int {
	r.t.Helper()
	train := func(steps int) map[string]int {
		_, counts := r.pipe(capability, "run", "--out", filepath.Join(r.t.TempDir(), "run"),
			"--set", "train.epochs=1", "--set", fmt.Sprint("train.steps_per_epoch=", steps))
		return counts
	}
	fewer, added := train(1), train(2)
	for name, count := range fewer {
		added[name] -= count
	}
	return added
}
