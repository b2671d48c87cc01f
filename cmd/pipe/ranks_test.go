package main

import (
	"bytes"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pipe/pipe/internal/format/safetensors"
	"github.com/pipe/pipe/internal/tensor"
)

// mpirun gives the command line that starts two ranks. With PIPE_REQUIRE_MPI set, a missing launcher is a failure.
func mpirun(t *testing.T, args []string) []string {
	if _, err := exec.LookPath("mpirun"); err != nil && os.Getenv("PIPE_REQUIRE_MPI") == "" {
		t.Skip("needs mpirun")
	}
	for _, name := range []string{"OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"} {
		t.Setenv(name, "1")
	}
	t.Setenv("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
	return slices.Concat([]string{"mpirun", "-n", "2"}, args)
}

func (w workshop) weights(out string) (values []float32) {
	w.Helper()
	file, err := safetensors.Open(filepath.Join(w.dir, out, "weights.safetensors"))
	if err != nil {
		w.Fatal(err)
	}
	defer file.Close()
	for _, name := range file.Names() {
		t, err := file.Read(name)
		if err != nil {
			w.Fatal(err)
		}
		values = append(values, t.Float32s()...)
	}
	return values
}

func near(got, want []float32, tolerance float64) bool {
	return slices.EqualFunc(got, want, func(a, b float32) bool { return math.Abs(float64(a-b)) < tolerance })
}

// wantWeightsOfOneProcess compares with the run called alone.
func (w workshop) wantWeightsOfOneProcess(out string) {
	w.Helper()
	if got, want := w.weights(out), w.weights("alone"); !near(got, want, 1e-4) {
		w.Errorf("the weights are %v, want %v", got[:4], want[:4])
	}
}

func TestRanksTrainAsOneProcessDoes(t *testing.T) {
	w := workshop{t, t.TempDir()}
	log := w.run(mpirun(t, w.args("ranks", "train.accumulate=2"))...)
	alone := w.run(w.args("alone", "train.accumulate=4")...)
	w.wantWeightsOfOneProcess("ranks")
	validated := func(log string) string { return log[strings.LastIndex(log, "val_accuracy"):][:20] }
	if strings.Count(log, "epoch 8/8") != 1 || validated(log) != validated(alone) {
		t.Errorf("the ranks print\n%s\nand one process\n%s", log, alone)
	}
}

// noteRankOne has rank 1 note its process number, and then become pipe.
const noteRankOne = `if [ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 1 ]; then echo $$ >"$0"; fi; exec "$@"`

func TestAFailedRankEndsTheJobWhichResumesOnAnotherNumberOfRanks(t *testing.T) {
	w := workshop{t, t.TempDir()}
	pidFile := filepath.Join(w.dir, "pid")
	args := slices.Concat([]string{"sh", "-c", noteRankOne, pidFile}, w.args("ranks", "train.accumulate=1", "train.epochs=1000"))
	c, output := w.start(mpirun(t, args)...)
	if !appears(filepath.Join(w.dir, "ranks", "metrics.jsonl")) {
		t.Fatal("the job never began")
	}
	w.run("sh", "-c", `kill -KILL $(cat "$0")`, pidFile)
	if err := c.Wait(); err == nil {
		t.Fatalf("the job succeeded:\n%s", output)
	}

	text, err := os.ReadFile(filepath.Join(w.dir, "ranks", "metrics.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	epochs := "train.epochs=" + strconv.Itoa(strings.Count(string(text), "\n")+2)
	if log := w.run(w.args("ranks", epochs)...); !strings.Contains(log, "resuming") {
		t.Errorf("the run did not resume:\n%s", log)
	}
	w.run(w.args("alone", epochs)...)
	w.wantWeightsOfOneProcess("ranks")
}

func TestEveryRankTestsTheBestCheckpoint(t *testing.T) {
	w := workshop{t, t.TempDir()}
	// The monitor is the wrong way up, so the best epoch is an early one.
	set := []string{
		"train.epochs=3", "callbacks=[{checkpoint: {monitor: loss, mode: max}}]",
		"data.test={source: {shapes: {count: 10, size: 16}}, stages: [{map: [{rescale: 1/255}]}, {batch: 2}]}",
	}
	ranks := w.run(mpirun(t, w.args("ranks", append(set, "train.accumulate=1")...))...)
	alone := w.run(w.args("alone", set...)...)
	tested := regexp.MustCompile(`test_loss=\d+\.\d{3}`).FindString
	if tested(ranks) == "" || tested(ranks) != tested(alone) || !strings.Contains(ranks, "the best checkpoint, from epoch 1") {
		t.Errorf("the ranks print\n%s\nand one process\n%s", ranks, alone)
	}
}

// The test and the predictions use the best checkpoint, which rank 0 must hand out in parts.
var partitioned = []string{
	"train.epochs=3", "callbacks=[{checkpoint: {monitor: loss, mode: max}}]", "data.predict={source: {shapes: {count: 5, size: 16}}, stages: [{batch: 2}]}",
	"predict={save: out.npy, weights: last}", "data.test={source: {shapes: {count: 9, size: 16}}, stages: [{map: [{rescale: 1/255}]}, {batch: 2}]}",
}

func TestRanksOnAnyMeshTrainTestAndPredictAsOneProcessDoes(t *testing.T) {
	w := workshop{t, t.TempDir()}
	tested := regexp.MustCompile(`test_loss=\d+\.\d{3}`).FindString
	alone := tested(w.run(w.args("alone", append(partitioned, "train.accumulate=4")...)...))
	for out, device := range map[string]string{
		"none":      "device={mesh: {replicas: 4, stages: 2, shards: 2}}",
		"optimizer": "device={mesh: {replicas: 4}, partition: optimizer}",
		"weights":   "device={mesh: {replicas: 4, stages: 2, shards: 2}, partition: weights, offload: true}",
	} {
		log := w.run(mpirun(t, w.args(out, append(partitioned, "train.accumulate=1", device)...))...)
		w.wantWeightsOfOneProcess(out)
		if got, want := w.predictions(out), w.predictions("alone"); tested(log) != alone || !near(got, want, 0.05) { // of values in the hundreds
			t.Errorf("with %s the ranks predict %v, want %v; or they do not print %s:\n%s", device, got, want, alone, log)
		}
	}
}

func TestRankZeroPredictsWithAllTheFoldsOfAPartitionedRun(t *testing.T) {
	w := workshop{t, t.TempDir()}
	set := append(slices.Clone(partitioned), "train={epochs: 1, folds: 2}", "data.validation.source=null", "predict.ensemble=true")
	w.run(w.args("alone", append(set, "train.accumulate=2")...)...)
	w.run(mpirun(t, w.args("ranks", append(set, "train.accumulate=1", "device.partition=weights")...))...)
	if got, want := w.predictions("ranks"), w.predictions("alone"); !near(got, want, 0.05) {
		t.Errorf("the ranks predict %v, want %v", got, want)
	}
}

func (w workshop) predictions(out string) []float32 {
	data, err := os.ReadFile(filepath.Join(w.dir, out, "out.npy"))
	if err != nil {
		w.Fatal(err)
	}
	return tensor.View[float32](bytes.Clone(data[bytes.IndexByte(data, '\n')+1:]))
}

func TestASignalToOneRankWithAPartitionStopsAllAndSavesTheWhole(t *testing.T) {
	for _, signal := range []string{"TERM", "KILL"} {
		w := workshop{t, t.TempDir()}
		pidFile := filepath.Join(w.dir, "pid")
		args := slices.Concat([]string{"sh", "-c", noteRankOne, pidFile}, w.args("ranks", "train.accumulate=1", "train.epochs=1000", "device.partition=weights"))
		c, output := w.start(mpirun(t, args)...)
		for text := []byte(nil); len(text) == 0; time.Sleep(time.Millisecond) {
			text, _ = os.ReadFile(filepath.Join(w.dir, "ranks", "metrics.jsonl"))
		}
		w.run("sh", "-c", "kill -"+signal+` $(cat "$0")`, pidFile)
		if err := c.Wait(); err == nil || signal == "TERM" && !strings.Contains(output.String(), "saved a checkpoint") {
			t.Fatalf("after %s the job gave %v:\n%s", signal, err, output)
		}
		text, _ := os.ReadFile(filepath.Join(w.dir, "ranks", "metrics.jsonl"))
		epochs := "train.epochs=" + strconv.Itoa(bytes.Count(text, []byte("\n"))+2)
		if log := w.run(w.args("ranks", epochs, "device.mesh.shards=2")...); !strings.Contains(log, "resuming") {
			t.Errorf("the run did not resume:\n%s", log)
		}
		w.run(w.args("alone", epochs)...)
		w.wantWeightsOfOneProcess("ranks")
	}
}
