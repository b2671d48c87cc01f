package examples

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/pipe/pipe/internal/format/npy"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
)

var fewShapes = []string{
	"data.train.source.shapes={count: 1024, size: 16}", "data.validation.source.shapes={count: 256, size: 16}",
	"data.train.stages.2.batch.size=16",
}

func namesShapes(j job) {
	j.wantAtLeast(j.run("run", fewShapes...).Metrics, "val_accuracy", 0.3) // guessing scores 1/9
}

func picksTheBestRate(j job) {
	sweep, err := pipeline.Compare(j.Context(), []string{j.spec}, options(fewShapes), pipeline.CompareOptions{Out: j.dir})
	j.check(err)
	if len(sweep.Variants) != 3 || sweep.Winner == nil || *sweep.Winner != "middle" {
		j.Fatalf("want middle to be the best of three, got %q of %+v", sweep.Verdict, sweep.Variants)
	}
	for _, variant := range sweep.Variants {
		j.metric(variant.Metrics, "val_loss")
		j.weights(variant.Name)
	}
}

// writeIDX writes bytes as a gzipped IDX file.
func (j job) writeIDX(name string, data []byte, shape ...uint32) {
	header := []byte{0, 0, 8, byte(len(shape))}
	for _, size := range shape {
		header = binary.BigEndian.AppendUint32(header, size)
	}
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, err := w.Write(append(header, data...))
	j.check(err)
	j.check(w.Close())
	j.write(name, file.Bytes())
}

// In its pictures, the class says which row is white.
func learnsFromIDXFiles(j job) {
	const count, side = 200, 28
	rng := rand.New(rand.NewPCG(4, 4))
	for _, part := range []string{"train", "t10k"} {
		var images, labels []byte
		for range count {
			label := rng.IntN(10)
			labels = append(labels, byte(label))
			for i := range side * side {
				pixel := byte(rng.IntN(100))
				if i/side == 4+2*label {
					pixel = 255
				}
				images = append(images, pixel)
			}
		}
		j.writeIDX(part+"-images-idx3-ubyte.gz", images, count, side, side)
		j.writeIDX(part+"-labels-idx1-ubyte.gz", labels, count)
	}
	j.wantAtLeast(j.run("run", "vars.dir="+j.dir, "vars.batch=20", "train.epochs=3").Metrics, "val_accuracy", 0.95)
}

// Its customers leave if they pay much for the basic plan, so both a number and a text column matter.
func classifiesRowsWithTextAndGaps(j job) {
	const count = 1000
	rng := rand.New(rand.NewPCG(5, 5))
	oneOf := func(cells ...string) string { return cells[rng.IntN(len(cells))] }
	table, want := []byte("age,monthly_fee,months,plan,region,left\n"), map[string]string{}
	for i := range count {
		fee, plan, left := 20+60*rng.Float64(), oneOf("basic", "family"), "no"
		if plan == "basic" && fee > 40 {
			left = "yes"
		}
		age, region := oneOf("25", "40", "67", ""), oneOf("North", "South", "")
		table = fmt.Appendf(table, "%s,%.2f,%d,%s,%s,%s\n", age, fee, rng.IntN(36), plan, region, left)
		want[strconv.Itoa(i)] = left
	}
	j.write("customers.csv", table)

	summary := j.run("run", "vars.file="+j.path("customers.csv"))
	for _, name := range []string{"val_precision", "val_recall", "val_f1", "val_auc"} {
		j.wantAtLeast(summary.Metrics, name, 0.9)
	}
	right := 0
	for row, class := range j.predictions("run") {
		if class == want[row] {
			right++
		}
	}
	if right < count*95/100 {
		j.Errorf("predictions.csv has %d of %d rows right", right, count)
	}
}

// TestMain lets the test binary stand in for generator.py.
func TestMain(m *testing.M) {
	if os.Getenv("PIPE_PASS") == "" {
		os.Exit(m.Run())
	}
	if err := writeWaves(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func writeWaves() error {
	for i := range 1024 {
		label, wave := i%4, make([]float32, 64)
		for x := range wave {
			wave[x] = float32(math.Sin(float64(i) + 2*math.Pi*float64((label+1)*x)/64))
		}
		for _, field := range []tensor.Tensor{tensor.Of(wave, len(wave)), tensor.Of([]int64{int64(label)})} {
			if err := npy.Write(os.Stdout, field); err != nil {
				return err
			}
		}
	}
	return nil
}

func learnsFromAnotherProgram(j job) {
	self, err := os.Executable()
	j.check(err)
	run := fmt.Sprintf(".source.command.run=[%q]", self)
	j.wantAtLeast(j.run("go", "data.train"+run, "data.validation"+run).Metrics, "val_accuracy", 0.9)

	if exec.CommandContext(j.Context(), "python3", "--version").Run() != nil {
		j.Log("generator.py is untried, for want of Python")
		return
	}
	j.wantAtLeast(j.run("python", "train.epochs=1").Metrics, "val_accuracy", 0.9)
}

func searchesAtRandom(j job) {
	set := []string{"data.train.source.shapes.count=64", "data.validation.source.shapes.count=32", "compare.samples=3"}
	r, err := pipeline.Compare(j.Context(), []string{j.spec}, options(set), pipeline.CompareOptions{Out: j.path("search")})
	j.check(err)
	if r.Winner == nil || len(r.Variants) != 3 || len(r.Variants[2].Seeds) != 2 {
		j.Errorf("%d variants gave: %s", len(r.Variants), r.Verdict)
	}
}
