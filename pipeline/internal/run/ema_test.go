package run_test

import (
	"strings"
	"testing"

	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

func TestARunWithEMAResumesToTheSameBits(t *testing.T) {
	p := pipetest.New(t, pipetest.Segmenter)
	set := []string{"optimizer.sgd.ema=0.5", "device.mesh={replicas: 2, stages: 2}"}
	interrupt(p, p.Path("run"), 4, set...)
	p.RunWith(pipeline.RunOptions{Out: p.Path("run"), Resume: true}, set...).WantSameBits(p.Run(set...))
}

func TestValidationAndTheSavedWeightsUseTheAverage(t *testing.T) {
	// The weight goes 1, 2, 3, and its average 0.5, 1.25, 2.125.
	r := pipetest.New(t, pipetest.Overshoot).Run("optimizer={sgd: {learning_rate: 1, ema: 0.5}}", "train.epochs=3")
	if got := r.Column("val_miss"); !pipetest.Near(got, []float64{2.5, 1.75, 0.875}, 1e-6) || r.Weights()["w"][0] != 2.125 {
		t.Errorf("val_miss went %v, and the saved weight is %v", got, r.Weights()["w"])
	}
}

func TestAnAverageThatOutlastsTheRunIsPointedOut(t *testing.T) {
	warnings := pipetest.New(t, pipetest.Overshoot).Compile("optimizer={sgd: {ema: 0.99}}").Warnings()
	if len(warnings) != 1 || !strings.Contains(warnings[0].Error(), "still be 91%") {
		t.Errorf("the warnings are %v", warnings)
	}
}
