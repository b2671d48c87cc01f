package callback_test

import (
	"slices"
	"testing"

	"github.com/pipe/pipe/pipeline/internal/pipetest"
)

func TestProfilingChangesNoBit(t *testing.T) {
	p := pipetest.New(t, pipetest.Segmenter)
	plain := p.Run()
	for _, form := range []string{"3", "{steps: 3}"} {
		r := p.Run("callbacks=[{profile: " + form + "}]")
		r.WantSameBits(plain)
		if tracks := r.Trace().Tracks; len(tracks["cpu:0"]) != 3 || tracks["cpu:0: layers"] != nil {
			t.Errorf("profile: %s traces %d programs and %d kernels", form, len(tracks["cpu:0"]), len(tracks["cpu:0: layers"]))
		}
	}
	p.Run("callbacks=[{profile: {steps: 8, ops: true}}]").WantSameBits(plain)
}

func TestOpsTracesEachLayerOnEachDevice(t *testing.T) {
	p := pipetest.New(t, `
data: {train: {source: {shapes: {count: 16, size: 8}}, stages: [{map: [{rescale: 1/255}]}, {batch: 2}]}}
model: {layers: [{conv2d: {name: first, filters: 4}}, flatten, {dense: {name: last, units: 10}}]}
loss: cross_entropy
optimizer: adam
`)
	for _, device := range []string{"device={}", "device={logical: 4, mesh: {replicas: 2, stages: 2}}"} {
		r := p.Run(device, "callbacks=[{profile: {steps: 2, ops: true}}]")
		r.WantLayers("first", "last", "last (backward)", "first (backward)")
		r.WantSameBits(p.Run(device))
	}
}

const drained = `
data:
  train:
    source: {shapes: {count: 16, size: 8}}
    stages: [{map: {ops: [{rescale: 2}, {delay: 1ms}, {random_brightness: 100}], workers: 1}}, {batch: 2}, {prefetch: 3}]
callbacks: [{profile: 100}]
`

func TestTheTraceHasTheSourceAndEachOpApart(t *testing.T) {
	for _, c := range []struct {
		set, track string
		parts      []string
	}{
		{"seed=1", "map_and_batch, worker 0", []string{"source shapes", "op rescale", "op delay", "op random_brightness", "copy"}},
		{"data.train.fuse=false", "map, worker 0", []string{"source shapes", "op rescale", "op delay", "op random_brightness", "copy"}},
		{
			"data.train.stages=[{map: {ops: [{delay: 1ms}], workers: 1}}, cache, {map: [{rescale: 2}]}, {batch: 2}]",
			"map_and_batch, worker 0", []string{"source shapes", "op delay", "cache", "op rescale", "copy"},
		},
	} {
		trace := pipetest.New(t, drained).Run(c.set).Trace()
		tasks, parts := trace.Tracks[c.track], trace.Tracks[c.track+": source and ops"]
		if len(tasks) == 0 || len(parts) != len(tasks)*len(c.parts) {
			t.Fatalf("with %s there are %d tasks in %d parts: %v", c.set, len(tasks), len(parts), trace.Tracks)
		}
		delayed := 0.0
		for i, part := range parts {
			task, at := tasks[i/len(c.parts)], i%len(c.parts)
			if part.Name != c.parts[at] || at == 0 && part.Start != task.Start {
				t.Errorf("part %d of %+v is %+v", at, task, part)
			}
			if part.Name == "copy" && !pipetest.Near([]float64{part.Start + part.Length}, []float64{task.Start + task.Length}, 1e-9) {
				t.Errorf("%+v does not end with %+v", task, part)
			}
			if part.Name == "op delay" {
				delayed += part.Length
			}
		}
		if delayed < 16*1000 { // A sleep is never short, however busy the machine is.
			t.Errorf("16 delays of 1 ms are traced as %v µs", delayed)
		}
	}
}

func TestTheTraceCountsTheBuffer(t *testing.T) {
	counters := pipetest.New(t, drained).Run().Trace().Counters
	depth, size := counters["buffer depth"], counters["buffer size"]
	// Each of the 8 batches comes and goes. The one that is being asked for is made beside the 3 that are ahead.
	if len(depth) != 1+2*8 || depth[16] != 0 || slices.Min(depth) != 0 || slices.Max(depth) > 4 || !slices.Equal(size, []int{1, 2, 3}) {
		t.Errorf("the depth is %v, and the size %v", depth, size)
	}
}

func TestOpsWarnsWithoutAModel(t *testing.T) {
	p := pipetest.New(t, drained)
	if w := p.Compile("callbacks=[{profile: {steps: 2, ops: true}}]").Warnings(); len(w) != 1 || w[0].Name != "no_effect" {
		t.Errorf("the warnings are %v", w)
	}
	if w := p.Compile().Warnings(); len(w) != 0 {
		t.Errorf("without ops, the warnings are %v", w)
	}
}
