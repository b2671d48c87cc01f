package train

import (
	"context"
	"time"

	"github.com/pipe/pipe/pipeline/internal/step"
	"github.com/pipe/pipe/stages"
)

// Stretch is a length of training: at least this long, and at least this many steps.
type Stretch struct {
	Time  time.Duration
	Steps int
}

// Trial trains for each stretch in turn, on one stream of batches and with no epochs, and times the last.
func (r *Run) Trial(ctx context.Context, stretches ...Stretch) (last Timing, err error) {
	defer r.closeHooks(&err)
	if err := r.startCallbacks(); err != nil {
		return last, err
	}
	reader, err := r.Read(ctx, step.Train, stages.Options{})
	if err != nil {
		return last, err
	}
	defer reader.Close()
	for _, stretch := range stretches {
		clock, end := r.startClock(reader), r.Progress.Steps+stretch.Steps
		for r.Progress.Steps < end || time.Since(clock.start) < stretch.Time {
			if err := r.step(ctx, reader, clock); err != nil {
				return last, err
			}
		}
		if err := r.wait(); err != nil {
			return last, err
		}
		last = clock.stop()
	}
	last.Input = reader.Stats()
	return last, nil
}
