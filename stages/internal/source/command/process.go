package command

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"
	"unicode"
)

// gracePeriod is how long a generator has to end after it is asked to.
const gracePeriod = 500 * time.Millisecond

// process is a running generator, together with any processes that it has started.
type process struct {
	stdout *os.File
	stderr tail // not to be read before wait or stop has returned
	wait   func() error
	stop   func() // ends the generator and its children, and waits for it
}

func startProcess(ctx context.Context, program string, arguments []string, dir string, environment ...string) (*process, error) {
	stdout, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	p := &process{stdout: stdout}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { stdout.Close() }) // This ends a Read even if a child still holds the other end.
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, input, &p.stderr, gracePeriod
	cmd.Env = append(cmd.Environ(), environment...)
	killGroup := inOwnGroup(cmd)
	dieWithThread(cmd)
	started, exited := make(chan error), make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err != nil {
			return
		}
		err = cmd.Wait()
		if errors.Is(err, exec.ErrWaitDelay) { // It succeeded, but a child of its own still has its stderr.
			err = nil
		} else if err != nil { // Its children would keep the output from ending.
			killGroup()
		}
		exited <- err
	}()
	if err := <-started; err != nil {
		cancel()
		return nil, err
	}
	release := tieGroup(cmd.Process.Pid)
	p.wait = sync.OnceValue(func() error { return <-exited })
	p.stop = sync.OnceFunc(func() {
		cancel()
		if p.wait() == nil {
			killGroup()
		}
		release()
	})
	return p, nil
}

// tail keeps the end of what is written to it.
type tail struct{ text []byte }

const (
	tailBytes = 4096
	tailLines = 15
)

func (t *tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	t.text = t.text[:copy(t.text, t.text[max(len(t.text)-tailBytes, 0):])]
	return len(p), nil
}

// String gives the last lines, indented, with control characters replaced by spaces.
func (t *tail) String() string {
	lines := strings.FieldsFunc(string(t.text), func(r rune) bool { return r == '\n' || r == '\r' })
	lines = lines[max(len(lines)-tailLines, 0):]
	for i, line := range lines {
		lines[i] = "    " + strings.Map(func(r rune) rune {
			if unicode.IsGraphic(r) {
				return r
			}
			return ' '
		}, line)
	}
	return strings.Join(lines, "\n")
}
