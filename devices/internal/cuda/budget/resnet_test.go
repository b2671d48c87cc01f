package budget

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The budgets of a training step of ResNet-18, in bfloat16 at batch 256.
const (
	mostLaunches = 250
	mostBytes    = 14e9
	// mostInstructionsPerByte is what an H100 can execute while its memory moves a byte, at 3 TB/s.
	mostInstructionsPerByte = 11
	// largeKernel is the bytes from which a kernel is held to that. They take an H100 less time than a launch does.
	largeKernel = 1 << 20
)

const repository = "../../../.."

// resnet runs the command line on examples/resnet.yaml, with the stand-ins for the driver and the libraries.
type resnet struct {
	t      *testing.T
	folder string
}

func newResNet(t *testing.T) resnet {
	r := resnet{t, t.TempDir()}
	_, err := output(exec.Command("go", "build", "-o", r.path("pipe"), repository+"/cmd/pipe"))
	check(t, err)

	// A binary checks some kernels' results on its first run on a card, which a sampled run would fail.
	_, err = output(exec.Command(repository+"/.ci/with-standin", r.path("pipe"), "run", "../standin/testdata/replicas.yaml",
		"--device", "cuda", "--out", r.path("first")))
	check(t, err)

	// That is a whole batch for training, once the spec has held a fifth out.
	const photos, classes = 320, 10
	for i := range photos {
		photo := image.NewRGBA(image.Rect(0, 0, 8, 8))
		for j := range photo.Pix {
			photo.Pix[j] = uint8(i + 7*j)
		}
		var file bytes.Buffer
		check(t, png.Encode(&file, photo))
		class := r.path(fmt.Sprint("photos/", i%classes))
		check(t, os.MkdirAll(class, 0o700))
		check(t, os.WriteFile(fmt.Sprint(class, "/", i, ".png"), file.Bytes(), 0o600))
	}
	return r
}

func (r resnet) path(name string) string { return filepath.Join(r.folder, name) }

// pipe gives what a command prints, and the stand-in's counters.
func (r resnet) pipe(capability int, verb string, flags ...string) (printed string, counts map[string]int) {
	r.t.Helper()
	command := exec.Command(repository+"/.ci/with-standin", "--libraries", "--counts", r.path("counts"),
		r.path("pipe"), verb, repository+"/examples/resnet.yaml", "--device", "cuda", "--set", "callbacks=[]",
		"--set", "vars.dir="+r.path("photos"), "--set", "vars.batch=256", "--set", "device.precision=bfloat16",
		"--set", "optimizer.adamw.learning_rate.cosine_decay.decay_steps=1000") // or the update's code follows the run's length
	command.Args = append(command.Args, flags...)
	command.Env = append(os.Environ(), fmt.Sprintf("PIPE_STANDIN=capability=%d memory=%d sample=64", capability, int64(80<<30)))
	printed, err := output(command)
	check(r.t, err)
	lines, err := os.ReadFile(r.path("counts"))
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

func (r resnet) plan(capability int) (p plan) {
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

// step gives what one more training step adds to the counters.
func (r resnet) step(capability int) map[string]int {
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

func TestResNetKeepsItsBudgets(t *testing.T) {
	onlyInCI(t)
	r := newResNet(t)
	p, step := r.plan(90), r.step(90)

	t.Logf("a step is %d launches, of which %d are the libraries'", step["launches"], step["launches"]-step["kernel"])
	if step["launches"] > mostLaunches || step["launches"] != p.Launches {
		t.Errorf("the driver counts %d launches and the plan %d; the budget is %d", step["launches"], p.Launches, mostLaunches)
	}

	code := disassemble(t, assemble(t, 90, slices.Collect(maps.Values(p.kernels))))
	var runs, moved int
	for _, name := range slices.Sorted(maps.Keys(p.kernels)) {
		runs, moved = runs+step["runs."+name], moved+step["distinct."+name]
		if step["distinct."+name] >= largeKernel*max(step["runs."+name], 1) {
			checkLargeKernel(t, name, step, code[name])
		}
	}
	if runs != step["kernel"] {
		t.Errorf("a step runs %d kernels, but only %d are generated ones that the plan wrote out", step["kernel"], runs)
	}

	// The interpreter's figure comes from a sample. If it were below the plan's, kernels would have skipped work.
	t.Logf("a step moves %.2f GB by the plan, and %.2f GB by the interpreter", float64(p.BytesMoved)/1e9, float64(moved)/1e9)
	if ratio := float64(moved) / float64(p.BytesMoved); p.BytesMoved > mostBytes || ratio < 0.99 || ratio > 1.01 {
		t.Errorf("the two must agree within 1%%, and the budget is %g GB", mostBytes/1e9)
	}

	for _, capability := range []int{70, 80} {
		assemble(t, capability, slices.Collect(maps.Values(r.plan(capability).kernels)))
	}
}

var (
	wideLoad    = regexp.MustCompile(`\bLDG\.E\.128\b`)
	spillOrCall = regexp.MustCompile(`\b(LDL|CALL)\b`)
)

func checkLargeKernel(t *testing.T, name string, step map[string]int, code string) {
	t.Helper()
	runs, moved := step["runs."+name], float64(step["distinct."+name])
	perByte := float64(step["instructions."+name]) / moved
	t.Logf("%-28s %2d × %6.1f MB, %5.2f instructions a byte", name, runs, moved/float64(runs)/1e6, perByte)
	if perByte > mostInstructionsPerByte {
		t.Errorf("%s executes %.2f instructions a byte; the budget is %d", name, perByte, mostInstructionsPerByte)
	}
	if !wideLoad.MatchString(code) {
		t.Errorf("%s has no 128-bit load", name)
	}
	if found := spillOrCall.FindString(code); found != "" {
		t.Errorf("%s has the instruction %s", name, found)
	}
}
