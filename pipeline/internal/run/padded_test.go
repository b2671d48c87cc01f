package run_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

func TestResultsDoNotDependOnHowBatchesArePadded(t *testing.T) {
	p := pipetest.NewTagger(t)
	const oneStep = "train.accumulate=6" // Each holds all the samples, however they are batched.
	want := p.Run("vars.lengths=9", oneStep)
	for _, set := range [][]string{
		{oneStep},
		{oneStep, "vars.bucket=true"},
		{"train.accumulate=3", "vars.bucket=true", "device.mesh={replicas: 2, stages: 2}"},
	} {
		got := p.Run(set...)
		got.WantWeightsNear(want, 1e-5)
		for _, name := range []string{"loss", "val_loss", "val_accuracy", "test_loss"} {
			if math.Abs(got.Metric(name)-want.Metric(name)) > 1e-5 {
				t.Errorf("%v: %s is %v, want %v", set, name, got.Metric(name), want.Metric(name))
			}
		}
		if got.PeakDeviceBytes != got.PlannedDeviceBytes {
			t.Errorf("%v: the peak is %d bytes, with %d planned", set, got.PeakDeviceBytes, got.PlannedDeviceBytes)
		}
		outputs, wanted := got.LoadArray("output.npy"), want.LoadArray("output.npy")
		if !outputs.Equal(wanted.Type) {
			t.Fatalf("%v: the predictions are %v, want %v", set, outputs.Type, wanted.Type)
		}
		for i, length := range pipetest.SentenceLengths {
			if row := outputs.Row(i).Float32s(); !pipetest.Near(row[:3*length], wanted.Row(i).Float32s()[:3*length], 1e-4) {
				t.Errorf("%v: row %d is %v, want %v", set, i, row, wanted.Row(i).Float32s())
			}
		}
	}
}

func TestPredictionsAreExtendedToTheGreatestLength(t *testing.T) {
	p := pipetest.NewTagger(t)
	set := []string{"vars.bucket=true", "predict.ops=[argmax]"}
	classes := tensor.View[int32](p.Run(set...).LoadArray("output.npy").As(tensor.Int32).Data)
	lines := strings.Split(p.Run(append(set, "predict.save=output.csv")...).Read("output.csv"), "\n")
	for i, length := range pipetest.SentenceLengths {
		row, padded := classes[9*i:][:9], (length+2)/3*3
		if slices.Contains(row[:padded], -1) || !slices.Equal(row[padded:], slices.Repeat([]int32{-1}, 9-padded)) {
			t.Errorf("row %d is %v, but was padded to %d", i, row, padded)
		}
		if want := fmt.Sprint(i, ",", strings.NewReplacer(" ", ",", "-1", "", "[", "", "]", "").Replace(fmt.Sprint(row))); lines[i+1] != want {
			t.Errorf("line %d is %s, want %s", i+1, lines[i+1], want)
		}
	}
}

func TestBucketsAreCountedForTheScheduleAndResumeExactly(t *testing.T) {
	p, set := pipetest.NewTagger(t), "vars.bucket=true"
	want := p.Run(set)
	if steps, rates := want.Column("step"), want.Column("learning_rate"); !slices.Equal(steps, []float64{4, 8}) || !pipetest.Near(rates, []float64{0.25, 0}, 1e-6) {
		t.Errorf("the epochs end at the steps %v, with the rates %v", steps, rates)
	}
	for steps := 1; steps < 8; steps += 2 {
		out := p.Path(fmt.Sprint("run-", steps))
		interrupt(p, out, steps, set)
		p.RunWith(pipeline.RunOptions{Out: out, Resume: true}, set).WantSameBits(want)
	}
}
