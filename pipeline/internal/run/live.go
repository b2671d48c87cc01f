package run

import (
	"time"

	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/report"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/pipeline/internal/warninglog"
)

// The page of a running run is written every leastPause, or less often if it would then take over 1/pauseFactor of the time.
const (
	leastPause  = 3 * time.Second
	pauseFactor = 200
)

// watched gives the trainer's Report, which tells the caller of the progress, and keeps the report's page up to date.
func (r *runner) watched(trainer *train.Run) func(train.Status) {
	due := time.Now().Add(leastPause)
	return func(status train.Status) {
		if r.options.Progress != nil {
			r.options.Progress(status)
		}
		start := time.Now()
		if start.Before(due) {
			return
		}
		s, history := *r.summary, trainer.Progress.History
		s.Metrics, s.Warnings = record.Last(history), warninglog.Join(s.Warnings, r.plan.Log().Warnings())
		if err := report.WriteProgress(r.folder, &s, history, status); err != nil { // The run's last page reports it, if it lasts.
			trainer.Log.Debug("the report could not be written", "cause", err)
		}
		due = time.Now().Add(max(leastPause, pauseFactor*time.Since(start)))
	}
}
