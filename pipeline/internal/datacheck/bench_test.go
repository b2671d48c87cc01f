package datacheck_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline/internal/datacheck"
	"github.com/pipe/pipe/pipeline/internal/session"
	"github.com/pipe/pipe/pipeline/internal/spec"
	"github.com/pipe/pipe/schema"
	"github.com/pipe/pipe/stages"
)

// BenchmarkMonitor trains and validates for one epoch, which is the worst case, since later ones are not watched. The
// models are small and the data cached, so that little hides the cost. Two timings differ by more than that cost on a
// busy machine, so %-watching also gives the share of the time that is spent inside the monitor.
func BenchmarkMonitor(b *testing.B) {
	const text = `
data:
  train: {source: {generate: {count: 8192, fields: &f {x: {shape: [28, 28, 1], fill: normal}, label: {dtype: int32, fill: ones}}}}, stages: &s [cache, batch: 64, prefetch]}
  validation: {source: {generate: {count: 2048, fields: *f}}, stages: *s}
model: [%s, {dense: 10}]
loss: cross_entropy
optimizer: adam`
	for _, model := range []struct{ name, layers string }{
		{"mlp", "flatten, {dense: {units: 128, activation: relu}}"},
		{"cnn", "{conv2d: {filters: 16, activation: relu}}, max_pool2d, flatten"},
	} {
		plan, err := spec.Request{Path: "spec.yaml", Text: fmt.Appendf(nil, text, model.layers), Options: quiet(b)}.Compile()
		if err != nil {
			b.Fatal(err)
		}
		for _, watched := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/watched=%v", model.name, watched), func(b *testing.B) {
				var inside, total time.Duration
				for b.Loop() {
					total += epoch(b, plan, watched, &inside)
				}
				b.ReportMetric(float64(total)/float64(b.N), "ns/op")
				b.ReportMetric(100*float64(inside)/float64(total), "%-watching")
			})
		}
	}
}

func quiet(b *testing.B) spec.Options {
	r, err := spec.NewRequest("", spec.Options{Device: devices.CPU})
	if err != nil {
		b.Fatal(err)
	}
	return r.Options
}

func epoch(b *testing.B, plan *spec.Plan, watched bool, inside *time.Duration) time.Duration {
	s, err := session.Open(plan, session.Config{Datasets: spec.Datasets})
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	if watched {
		monitor := datacheck.NewMonitor(plan.Checked, datacheck.Profile{}, func(faults ...schema.Fault) {
			if len(faults) > 0 {
				b.Error(faults)
			}
		})
		s.Trainer.Observer = func(name string, fields []stages.Field, start stages.Position) func(*stages.Batch) {
			observe := monitor.Observer(name, fields, start)
			return func(batch *stages.Batch) {
				began := time.Now()
				observe(batch)
				*inside += time.Since(began)
			}
		}
	}
	if err := s.Trainer.LoadInitialWeights(b.Context()); err != nil {
		b.Fatal(err)
	}
	began := time.Now()
	if err := s.Trainer.Fit(b.Context(), nil); err != nil {
		b.Fatal(err)
	}
	return time.Since(began)
}
