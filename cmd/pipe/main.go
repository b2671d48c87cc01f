// Pipe trains neural networks from a YAML spec. Run "pipe help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/pipeline"
	"github.com/pipe/pipe/schema"
)

// The exit codes. After signal N, the code is 128 + N.
const (
	exitFailed = 1 // the run failed
	exitUsage  = 2 // the spec or the call is wrong
)

func main() { os.Exit(execute(os.Args[1:])) }

func execute(args []string) int {
	ctx, stop := untilSignal()
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a := &app{out: printable{stopIfClosed{os.Stdout, cancel}}, errs: printable{stopIfClosed{os.Stderr, cancel}}}
	rank, _ := devices.Rank()
	if rank > 0 {
		a.out, a.errs = io.Discard, io.Discard
	}
	root := a.command()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)

	if rank > 0 && err != nil && !errors.Is(err, context.Canceled) {
		// If rank 0 has the same error, it prints it, and the launcher ends this process during the pause. That keeps
		// one error from being printed by every rank.
		time.Sleep(time.Second)
		a.errs, err = printable{os.Stderr}, fmt.Errorf("rank %d: %w", rank, err)
	}

	faults, wrongSpec := errors.AsType[*pipeline.SpecError](err)
	got, signalled := errors.AsType[signalError](context.Cause(ctx))
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errInvalid):
		return exitUsage
	case wrongSpec:
		if a.json {
			_ = a.printJSON(validation{Errors: faults.Errors, Warnings: append([]schema.Fault{}, faults.Warnings...)}) // They also go to stderr.
		}
		printFaults(a.errs, faults.Errors, faults.Warnings)
		return exitUsage
	case signalled && errors.Is(err, syscall.EPIPE): // Whoever read the output has had enough, as head does.
		return 128 + int(got)
	case signalled:
		fmt.Fprintln(a.errs, "pipe:", describeStop(err, got))
		return 128 + int(got)
	case !a.started:
		fmt.Fprintf(a.errs, "pipe: %v\nSee '%s --help'.\n", err, command.CommandPath())
		return exitUsage
	}
	fmt.Fprintln(a.errs, "pipe:", err)
	if errors.Is(err, pipeline.ErrUsage) {
		return exitUsage
	}
	return exitFailed
}

type signalError syscall.Signal

func (s signalError) Error() string { return "stopped by a signal: " + syscall.Signal(s).String() }

// Is lets code that meets a context's cause see it as the cancellation that it is.
func (signalError) Is(target error) bool { return target == context.Canceled }

// untilSignal gives a context that a signal ends. Later ones are swallowed while the checkpoint is saved, since
// supervisors often send two; but another Ctrl-C, after a moment, ends the process at once.
func untilSignal() (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// Go ends the process when a write to stdout or stderr meets a closed pipe, unless something listens for SIGPIPE.
	// Nothing acts on the signal, since any other pipe or socket raises it too.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	go func() {
		defer close(done)
		var first time.Time
		for s := range signals {
			if first.IsZero() {
				first = time.Now()
				cancel(signalError(s.(syscall.Signal)))
			} else if s == os.Interrupt && time.Since(first) > time.Second {
				os.Exit(128 + int(syscall.SIGINT))
			}
		}
	}()
	return ctx, func() {
		signal.Stop(brokenPipes)
		signal.Stop(signals)
		close(signals)
		<-done
		cancel(nil)
	}
}

// stopIfClosed stops the command as a signal would once nobody reads its output, so that a run still saves a checkpoint.
type stopIfClosed struct {
	file *os.File
	stop context.CancelCauseFunc
}

func (s stopIfClosed) Write(text []byte) (int, error) {
	n, err := s.file.Write(text)
	if errors.Is(err, syscall.EPIPE) {
		s.stop(signalError(syscall.SIGPIPE))
	}
	return n, err
}

// describeStop names the signal, and keeps whatever else went wrong while stopping.
func describeStop(err error, s signalError) string {
	return strings.ReplaceAll(err.Error(), context.Canceled.Error(), s.Error())
}
