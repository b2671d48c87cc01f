package callback

import (
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/pipe/pipe/pipeline/internal/folder"
	"github.com/pipe/pipe/pipeline/internal/train"
)

// TraceFile is what Profile writes.
const TraceFile = "trace.json"

// Profile traces the first steps.
type Profile struct {
	Steps int `spec:"steps,required" min:"1" doc:"How many steps to trace."`
}

// Start implements train.Callback.
func (p *Profile) Start(run *train.Run) (train.Hooks, error) {
	if run.Progress.Steps > 0 && run.Folder.Has(TraceFile) {
		return train.Hooks{}, nil
	}
	t, left := &trace{start: time.Now(), tracks: map[string]int{}}, p.Steps
	finish := func() error {
		if left < 0 {
			return nil
		}
		left = -1
		if err := run.Trace(nil); err != nil {
			return err
		}
		return folder.Write(run.Folder.Path(TraceFile), t.write)
	}
	return train.Hooks{Close: finish, Step: func() error {
		if left--; left != 0 {
			return nil
		}
		return finish()
	}}, run.Trace(t.add)
}

// trace gathers events in Chrome's trace format, with a thread for each track.
type trace struct {
	mu     sync.Mutex
	start  time.Time
	tracks map[string]int
	events []event
}

type event struct {
	Name     string            `json:"name"`
	Phase    string            `json:"ph"`
	Process  int               `json:"pid"`
	Thread   int               `json:"tid"`
	Start    float64           `json:"ts"` // microseconds
	Duration float64           `json:"dur"`
	Args     map[string]string `json:"args,omitempty"`
}

func (t *trace) add(track, name string, start, end time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tracks[track] == 0 {
		t.tracks[track] = len(t.tracks) + 1
		t.events = append(t.events, event{Name: "thread_name", Phase: "M", Process: 1, Thread: t.tracks[track], Args: map[string]string{"name": track}})
	}
	micros := func(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
	t.events = append(t.events, event{name, "X", 1, t.tracks[track], micros(start.Sub(t.start)), micros(end.Sub(start)), nil})
}

func (t *trace) write(w io.Writer) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return json.NewEncoder(w).Encode(map[string]any{"traceEvents": t.events, "displayTimeUnit": "ms"})
}
