// Package timeline records what the input's workers and the devices do, and when, as PyTorch's profiler does. It writes
// Chrome's trace format, which Perfetto opens.
package timeline

import (
	"context"
	"encoding/json"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// Recorder gathers events from New until Finish. Any goroutine may use it. A nil Recorder records nothing, and costs
// only the test for nil.
type Recorder struct {
	start    time.Time
	finished atomic.Bool

	mu       sync.Mutex
	threads  map[string]int // the format's number for each track
	counters map[string]int
	events   []event
}

type event struct {
	Name     string         `json:"name"`
	Phase    string         `json:"ph"` // X for a span, C for a counter, and M for a track's name
	Process  int            `json:"pid"`
	Thread   int            `json:"tid"`
	Start    float64        `json:"ts"` // microseconds
	Duration float64        `json:"dur"`
	Args     map[string]any `json:"args,omitempty"`
}

// New starts a recording.
func New() *Recorder {
	return &Recorder{start: time.Now(), threads: map[string]int{}, counters: map[string]int{}}
}

// Active reports whether events are being recorded, and so whether they are worth measuring.
func (r *Recorder) Active() bool { return r != nil && !r.finished.Load() }

// Span records a stretch of work, which must not overlap another on its track. A viewer shows the details, which may
// be nil, when the span is selected.
func (r *Recorder) Span(track, name string, start, end time.Time, details map[string]any) {
	if !r.Active() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.threads[track] == 0 {
		r.threads[track] = len(r.threads) + 1
		r.add(event{Name: "thread_name", Phase: "M", Thread: r.threads[track], Args: map[string]any{"name": track}})
	}
	r.add(event{Name: name, Phase: "X", Thread: r.threads[track], Start: micros(start.Sub(r.start)), Duration: micros(end.Sub(start)), Args: details})
}

// Count changes a counter, which starts at 0, and records its new value under the name of its unit.
func (r *Recorder) Count(counter, unit string, change int) {
	if !r.Active() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counters[counter] += change
	r.add(event{Name: counter, Phase: "C", Start: micros(time.Since(r.start)), Args: map[string]any{unit: r.counters[counter]}})
}

func (r *Recorder) add(e event) {
	e.Process = 1
	r.events = append(r.events, e)
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// Finish ends the recording, and writes it.
func (r *Recorder) Finish(w io.Writer) error {
	r.finished.Store(true)
	r.mu.Lock()
	events := r.events
	r.events = nil
	r.mu.Unlock()
	return json.NewEncoder(w).Encode(map[string]any{"traceEvents": events, "displayTimeUnit": "ms"})
}

type contextKey struct{}

// NewContext gives a context whose work is recorded by r.
func NewContext(ctx context.Context, r *Recorder) context.Context {
	return context.WithValue(ctx, contextKey{}, r)
}

// FromContext gives the Recorder of a context, or nil.
func FromContext(ctx context.Context) *Recorder {
	r, _ := ctx.Value(contextKey{}).(*Recorder)
	return r
}
