// Package warninglog keeps the warnings that are logged while a plan runs, for its summary. It leaves out those that the
// spec allows, and under --strict it stops the run at the first of the others.
package warninglog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/warning"
	"github.com/pipe/pipe/schema"
)

// mostOfAName is how many warnings of one name are kept. All of them are logged.
const mostOfAName = 20

// Logger is an hclog.Logger that watches its own Warn. Any goroutine may use it.
type Logger struct {
	hclog.Logger
	allowed []string
	strict  bool

	mu      sync.Mutex
	kept    []schema.Fault
	counts  map[string]int
	failure error              // under strict, from the first warning
	stop    context.CancelFunc // of the work that is being watched
}

// New wraps a logger.
func New(to hclog.Logger, allowed []string, strict bool) *Logger {
	return &Logger{Logger: to, allowed: allowed, strict: strict, counts: map[string]int{}}
}

// Warn takes the warning's name from the pair whose key is warning.Key.
func (l *Logger) Warn(message string, pairs ...any) {
	fault, details := schema.Fault{Name: warning.Custom, Message: message}, []string(nil)
	for pair := range slices.Chunk(pairs, 2) {
		if value := fmt.Sprint(pair[len(pair)-1]); pair[0] == warning.Key {
			fault.Name = value
		} else {
			details = append(details, fmt.Sprintf("%v: %s", pair[0], value))
		}
	}
	if details != nil {
		fault.Message += " (" + strings.Join(details, "; ") + ")"
	}
	if l.keep(fault) {
		l.Logger.Warn(message, pairs...)
	}
}

// WarnOf is Warn for warnings that have a place in the spec.
func (l *Logger) WarnOf(faults ...schema.Fault) {
	for _, fault := range faults {
		if l.keep(fault) {
			l.Logger.Warn(fault.Error(), warning.Key, fault.Name)
		}
	}
}

// keep reports whether a warning is new and not allowed.
func (l *Logger) keep(fault schema.Fault) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(l.allowed, fault.Name) || slices.Contains(l.kept, fault) {
		return false
	}
	if l.counts[fault.Name]++; l.counts[fault.Name] <= mostOfAName {
		l.kept = append(l.kept, fault)
	}
	if l.strict && l.failure == nil {
		l.failure = Strictly(fault)
		if l.stop != nil {
			l.stop()
		}
	}
	return true
}

// Strictly gives a warning as the error that --strict makes of it.
func Strictly(fault schema.Fault) schema.Fault {
	fault.Message += fmt.Sprintf(" (an error under --strict, unless the spec has allow: [%s])", fault.Name)
	return fault
}

// Warnings gives those that were logged since Watch was last called.
func (l *Logger) Warnings() []schema.Fault {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.kept)
}

// Watch starts a piece of work, such as a run. Under strict, a warning ends the context that it gives, so the work stops
// as it would at a signal, and loses nothing.
func (l *Logger) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.kept, l.counts, l.failure = nil, map[string]int{}, nil
	ctx, l.stop = context.WithCancel(ctx)
	return ctx, l.stop
}

// Recall counts some warnings as part of the work that is being watched, so that they are not logged again.
func (l *Logger) Recall(faults []schema.Fault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, fault := range faults {
		l.kept = append(l.kept, fault)
		l.counts[fault.Name]++
	}
}

// Outcome gives the error of the work that is being watched: the warning that stopped it, if one did, and otherwise err.
func (l *Logger) Outcome(err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure != nil && (err == nil || errors.Is(err, context.Canceled)) {
		return l.failure
	}
	return err
}

// Join gives each warning once. The result is never nil, so that it is a list in JSON.
func Join(lists ...[]schema.Fault) []schema.Fault {
	joined := []schema.Fault{}
	for _, fault := range slices.Concat(lists...) {
		if !slices.ContainsFunc(joined, func(other schema.Fault) bool { return other.Error() == fault.Error() }) {
			joined = append(joined, fault)
		}
	}
	return joined
}
