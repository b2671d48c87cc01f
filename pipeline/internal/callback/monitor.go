package callback

import (
	"math"

	"github.com/pipe/pipe/pipeline/internal/objective"
	"github.com/pipe/pipe/pipeline/internal/record"
	"github.com/pipe/pipe/pipeline/internal/train"
	"github.com/pipe/pipe/schema"
)

// monitoring is embedded in the options of each callback that follows a metric, and adds the option mode.
type monitoring struct {
	schema.Place
	Mode string `spec:"mode" default:"auto" enum:"auto,min,max" doc:"Which values are better. auto minimises losses, and maximises other metrics."`

	metric string
	goal   objective.Goal
}

func (m *monitoring) follow(kind, metric string, metrics train.MetricSet, faults *schema.Faults) {
	m.metric, m.goal = metric, metrics.Goal(kind, metric, m.Mode, m.Place, faults)
}

// bestSoFar is the best that a monitored metric has been.
type bestSoFar struct {
	Metric string        `json:"metric"`
	Best   *record.Float `json:"best"`
	Wait   int           `json:"wait"` // the measured epochs since then
}

// observe reports whether an epoch measured the metric, and whether that beat the best by more than margin.
func (m *monitoring) observe(w *bestSoFar, e record.Epoch, margin float64) (measured, better bool) {
	if w.Metric != m.metric { // A resumed run may follow another.
		*w = bestSoFar{Metric: m.metric}
	}
	value, measured := e.Metrics.Get(m.metric)
	if !measured {
		return false, false
	}
	w.Wait++
	if math.IsNaN(value) || w.Best != nil && float64(m.goal)*(value-float64(*w.Best)) <= margin {
		return true, false
	}
	w.Best, w.Wait = (*record.Float)(&value), 0
	return true, true
}

// OnlyObserves reports whether training goes the same way without a callback, so that one rank can run it alone.
func OnlyObserves(c schema.Component[train.Callback]) bool {
	switch c.Value.(type) {
	case *earlyStopping, *plateau, *checkpointer:
		return false
	}
	return true
}
