package train

import (
	"context"
	"time"

	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Length says how long to train: for at least this time, and at least this many steps.
type Length struct {
	Time  time.Duration
	Steps int
}

// Trial is for benchmarks. It trains for each length in turn, on one stream of batches and with no epochs, and times
// the last length. The earlier ones are its warm-up.
func (r *Run) Trial(ctx context.Context, lengths ...Length) (last Timing, err error) {
	defer r.closeHooks(&err)
	if err := r.startCallbacks(); err != nil {
		return last, err
	}
	reader, err := r.Read(ctx, step.Train, stages.Options{})
	if err != nil {
		return last, err
	}
	defer reader.Close()
	for _, length := range lengths {
		clock, end := r.startClock(reader), r.Progress.Steps+length.Steps
		for r.Progress.Steps < end || time.Since(clock.start) < length.Time {
			if err := r.step(ctx, reader, clock); err != nil {
				return last, err
			}
		}
		if err := r.wait(); err != nil {
			return last, err
		}
		last = clock.stop()
	}
	last.Input = reader.batches.Stats()
	return last, nil
}
