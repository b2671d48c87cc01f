package budget

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	// mostInstructionsPerByte is what an H100 can execute while its memory moves a byte, at 3 TB/s.
	mostInstructionsPerByte = 11
	// largeKernel is the bytes from which a kernel is held to that. They take an H100 less time than a launch does.
	largeKernel = 1 << 20
)

// A model is a spec that trains in bfloat16, with the budgets of one step.
type model struct {
	name         string
	spec         []string
	mostLaunches int
	mostBytes    float64 // outside its products
	// unseen is the bytes of the plan that the interpreter may miss. In a sampled run every token is 0, so an embedding
	// and its gradient touch one row; package cuda's tests count that gradient. The plan also counts a tensor twice if
	// two ops of one launch read it, as those of layer norm's gradient do.
	unseen float64
}

func TestModelsKeepTheirBudgets(t *testing.T) {
	onlyInCI(t)
	binary := build(t)
	for _, m := range []model{
		{"resnet", resnet(t), 250, 14e9, 0},
		{"gpt", []string{"testdata/gpt.yaml"}, 130, 2.5e9, 95e6},
		{"llama", []string{"testdata/llama.yaml"}, 80, 0.75e9, 35e6},
		{"unet3d", []string{"testdata/unet3d.yaml"}, 160, 2.9e9, 0},
		{"group-norm", []string{"testdata/group-norm.yaml"}, 185, 2.3e9, 0},
	} {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			m.check(t, runner{t, binary, m.spec})
		})
	}
}

// resnet is the ResNet-18 example at batch 256.
func resnet(t *testing.T) (spec []string) {
	folder := t.TempDir()
	// That is a whole batch for training, once the spec has held a fifth out.
	const photos, classes = 320, 10
	for i := range photos {
		photo := image.NewRGBA(image.Rect(0, 0, 8, 8))
		for j := range photo.Pix {
			photo.Pix[j] = uint8(i + 7*j)
		}
		var file bytes.Buffer
		check(t, png.Encode(&file, photo))
		class := filepath.Join(folder, strconv.Itoa(i%classes))
		check(t, os.MkdirAll(class, 0o700))
		check(t, os.WriteFile(fmt.Sprint(class, "/", i, ".png"), file.Bytes(), 0o600))
	}
	return []string{
		repository + "/examples/resnet.yaml", "--set", "callbacks=[]",
		"--set", "vars.dir=" + folder, "--set", "vars.batch=256", "--set", "device.precision=bfloat16",
		"--set", "optimizer.adamw.learning_rate.cosine_decay.decay_steps=1000", // or the update's code follows the run's length
	}
}

func (m model) check(t *testing.T, r runner) {
	p, step := r.plan(90), r.step(90)

	t.Logf("a step is %d launches, of which %d are the libraries'", step["launches"], step["launches"]-step["kernel"])
	if step["launches"] > m.mostLaunches || step["launches"] != p.Launches {
		t.Errorf("the driver counts %d launches and the plan %d; the budget is %d", step["launches"], p.Launches, m.mostLaunches)
	}

	code := disassemble(t, assemble(t, 90, slices.Collect(maps.Values(p.kernels))))
	var runs, moved int
	for _, name := range slices.Sorted(maps.Keys(p.kernels)) {
		runs, moved = runs+step["runs."+name], moved+step["distinct."+name]
		if step["distinct."+name] >= largeKernel*max(step["runs."+name], 1) {
			checkInstructions(t, name, step)
			checkCode(t, name, step, code[name])
		} else if strings.HasPrefix(name, "scatter") {
			checkCode(t, name, step, code[name])
		}
	}
	if runs != step["kernel"] {
		t.Errorf("a step runs %d kernels, but only %d are generated ones that the plan wrote out", step["kernel"], runs)
	}

	// The interpreter's figure comes from a sample. If it were below the plan's, kernels would have skipped work.
	t.Logf("a step moves %.2f GB by the plan, and %.2f GB by the interpreter", float64(p.BytesMoved)/1e9, float64(moved)/1e9)
	planned := float64(p.BytesMoved)
	if planned > m.mostBytes || float64(moved)+m.unseen < 0.99*planned || float64(moved) > 1.01*planned {
		t.Errorf("the two must agree within 1%%, and the budget is %g GB", m.mostBytes/1e9)
	}

	for _, capability := range []int{70, 80} {
		assemble(t, capability, slices.Collect(maps.Values(r.plan(capability).kernels)))
	}
}

var (
	wideStore   = regexp.MustCompile(`\bSTG\.E\.128\b`)
	wideLoad    = regexp.MustCompile(`\bLDG\.E\.128\b`)
	spillOrCall = regexp.MustCompile(`\b(LDL|CALL)\b`)
)

func checkInstructions(t *testing.T, name string, step map[string]int) {
	t.Helper()
	runs, moved := step["runs."+name], float64(step["distinct."+name])
	perByte := float64(step["instructions."+name]) / moved
	t.Logf("%-28s %2d × %6.1f MB, %5.2f instructions a byte", name, runs, moved/float64(runs)/1e6, perByte)
	if perByte > mostInstructionsPerByte {
		t.Errorf("%s executes %.2f instructions a byte; the budget is %d", name, perByte, mostInstructionsPerByte)
	}
}

func checkCode(t *testing.T, name string, step map[string]int, code string) {
	t.Helper()
	wide := wideLoad
	if step["loaded."+name] == 0 { // It only fills a tensor.
		wide = wideStore
	}
	if !wide.MatchString(code) {
		t.Errorf("%s has no 128-bit access like %v", name, wide)
	}
	if found := spillOrCall.FindString(code); found != "" {
		t.Errorf("%s has the instruction %s", name, found)
	}
}
