package predict

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/mesh"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/stages"
)

// Speed is what a benchmark measured. A latency runs from when a batch, or a tile, is ready until its output is on the
// host.
type Speed struct {
	SamplesPerSecond float64 `json:"samples_per_second"`
	Batches          int     `json:"batches"`
	MedianMillis     float64 `json:"latency_p50_ms"`
	P90Millis        float64 `json:"latency_p90_ms"`
	P99Millis        float64 `json:"latency_p99_ms"`
}

// A benchmark warms up on a few batches. Then it times whole passes, until it has had both enough time and batches.
const (
	warmUpBatches = 3
	timedBatches  = 10
	timedDuration = time.Second
)

// Time runs the benchmark. It leaves out the ops and the saving.
func (j *Job) Time(ctx context.Context, run *train.Run) (*Speed, error) {
	samples := 0
	count := func(int, []tensor.Tensor) error {
		samples++
		return nil
	}
	if err := j.each(ctx, run, stages.Options{}, false, &stopwatch{limit: warmUpBatches}, count); err != nil {
		return nil, err
	}
	samples = 0
	watch, start := &stopwatch{}, time.Now()
	for len(watch.millis) < timedBatches || time.Since(start) < timedDuration {
		if err := j.each(ctx, run, stages.Options{}, false, watch, count); err != nil {
			return nil, err
		}
		if samples == 0 {
			return nil, errNoSamples
		}
	}
	elapsed := time.Since(start)
	slices.Sort(watch.millis)
	at := func(share float64) float64 { return stat.Quantile(share, stat.Empirical, watch.millis, nil) }
	return &Speed{float64(samples) / elapsed.Seconds(), len(watch.millis), at(0.5), at(0.9), at(0.99)}, nil
}

var errNoSamples = errors.New("data.predict gives no samples; check its filter, take, skip and drop_remainder")

// stopwatch times each batch, and ends a pass after limit of them, unless that is 0.
type stopwatch struct {
	limit  int
	mu     sync.Mutex // On a mesh, batches leave on another goroutine than they enter on.
	starts []time.Time
	millis []float64
}

// wrap starts the clock when the mesh takes a batch, and stops it when the batch's output comes back.
func (s *stopwatch) wrap(next mesh.Batches, sink mesh.Sink) (mesh.Batches, mesh.Sink) {
	enter := func(ctx context.Context) (*stages.Batch, error) {
		if s.limit > 0 && len(s.starts) == s.limit {
			return nil, nil
		}
		batch, err := next(ctx)
		if batch != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.starts = append(s.starts, time.Now())
		}
		return batch, err
	}
	leave := func(indices []int, output tensor.Tensor) error {
		s.mu.Lock()
		s.millis = append(s.millis, time.Since(s.starts[len(s.millis)]).Seconds()*1000)
		s.mu.Unlock()
		return sink(indices, output)
	}
	return enter, leave
}
