package train

import (
	"sync/atomic"
	"time"

	"github.com/pipe/pipe/pipeline/internal/mesh"
)

// tracer passes spans on while a trace is being taken.
type tracer struct{ to atomic.Pointer[mesh.Tracer] }

func (t *tracer) span(track, name string, start, end time.Time) {
	if to := t.to.Load(); to != nil {
		(*to)(track, name, start, end)
	}
}

// Trace sends what the input stages, the copies and the devices do from now on to a tracer, or with nil to none.
// Only a callback that starts a trace in its Start sees the input stages, which otherwise do not time single batches.
func (r *Run) Trace(to mesh.Tracer) error {
	if to == nil {
		r.tracer.to.Store(nil)
	} else {
		r.tracer.to.Store(&to)
	}
	return r.Mesh.Trace(to)
}
