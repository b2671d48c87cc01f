package main

import (
	"io"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress draws a bar on a terminal, and takes it away for each log line. Elsewhere, it says when a line is due.
type progress struct {
	mu       sync.Mutex
	logs     io.Writer
	terminal bool
	bar      *progressbar.ProgressBar
	total    int
	lastLine time.Time
}

// quietTime is how long a log that is not a terminal may stay silent before progress is written to it.
const quietTime = 10 * time.Second

func newProgress(logs io.Writer, wanted bool) *progress {
	return &progress{logs: logs, terminal: wanted && logs != io.Discard && term.IsTerminal(int(os.Stderr.Fd())), lastLine: time.Now()}
}

// Write writes a line of the log.
func (p *progress) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lastLine = time.Now(); p.bar != nil {
		_ = p.bar.Clear() // Here and below, a bar that cannot be drawn is no reason to stop.
	}
	return p.logs.Write(line)
}

// show moves the bar to done of total, which is 0 if it is not known. It reports whether to log that instead.
func (p *progress) show(done, total int, describe func() string) (logIt bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.terminal {
		return time.Since(p.lastLine) > quietTime
	}
	if p.bar == nil || total != p.total || int64(done) < p.bar.State().CurrentNum {
		p.clearLocked()
		p.bar, p.total = newBar(total), total
	}
	p.bar.Describe(describe())
	_ = p.bar.Set(done)
	return false
}

func newBar(total int) *progressbar.ProgressBar {
	if total == 0 {
		total = -1 // a spinner
	}
	return progressbar.NewOptions(total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetWidth(24), progressbar.OptionShowCount(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetSpinnerChangeInterval(0))
}

// clear takes the bar away.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clearLocked()
}

func (p *progress) clearLocked() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
