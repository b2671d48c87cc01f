// Package device declares what a back end provides: memory, streams, events, and a way to run programs.
package device

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/pipe/pipe/internal/program"
)

// Info describes a device to people.
type Info struct {
	Name     string   `json:"name"` // such as cpu:0
	Kind     string   `json:"kind"`
	Model    string   `json:"model"`
	Memory   int      `json:"memory_bytes"`
	Features []string `json:"features"` // instruction sets, drivers and libraries in use
}

// Device is one processor with its memory. Its methods may be called from any goroutine.
type Device interface {
	Info() Info
	// Alloc returns zeroed device memory.
	Alloc(bytes int) (Memory, error)
	// AllocPinned returns host memory that the device can copy from while the host works on.
	AllocPinned(bytes int) (Memory, error)
	// PeakBytes is the most that Alloc has had handed out at once.
	PeakBytes() int
	// Target tells the compiler's passes which instructions Load takes.
	Target() program.Target
	// Load chooses an implementation for each instruction. It takes no memory for tensors.
	Load(p *program.Program) (Executable, error)
	NewStream() (Stream, error)
	NewEvent() (Event, error)
	// Close waits for queued work, and frees all that the device made.
	Close() error
}

// Memory is one allocation.
type Memory interface {
	// Host gives the bytes where the host can address them (pinned memory, or any on a CPU), else nil.
	Host() []byte
	// Free must follow the end of all work that uses the memory.
	Free() error
}

// Span is a range of device memory.
type Span struct {
	Memory       Memory
	Offset, Size int
}

// Slice is the part of s that has size bytes and starts at offset.
func (s Span) Slice(offset, size int) Span { return Span{s.Memory, s.Offset + offset, size} }

// Executable is a loaded program. It runs on one stream at a time.
type Executable interface {
	// ScratchBytes is the working memory that the kernels need beside the arena.
	ScratchBytes() int
	// Implementations names the kernel that each instruction got.
	Implementations() []string
	Cost() Cost
	// Sources gives the code of each kernel that was generated for the program, by the kernel's name.
	Sources() map[string]string
}

// Cost counts the work in one run of a program.
type Cost struct {
	Launches   int // of kernels; a call of a library counts as one
	BytesMoved int // to and from memory, by all but the matrix products and convolutions
}

// Bindings say where a run's memory is. A region that the program does not use may be empty.
type Bindings struct {
	Regions [program.Regions]Span
	Scratch Span
}

// Stream is a queue of work that the device does in order. A method may return before its work is done, and a
// failure may first show in a later call. One goroutine uses a stream at a time. Once a program has run with a
// set of bindings, running it again allocates nothing.
type Stream interface {
	// Upload copies to the device. Pinned memory must stay as it is until the copy is done; any other is free
	// again on return.
	Upload(dst Span, src []byte) error
	// Download copies from the device. The bytes are there after Sync.
	Download(dst []byte, src Span) error
	// Copy copies between spans of one size that do not overlap.
	Copy(dst, src Span) error
	// Fill repeats a 32-bit word.
	Fill(dst Span, word uint32) error
	// Run queues a program. If ctx ends before the program's Commit, Run may give up and return ctx's error:
	// State is then untouched.
	Run(ctx context.Context, exe Executable, b *Bindings) error
	// RunTimed is Run, to the same bits, but it waits for the program and gives the times of its kernels, in order.
	// They count from an event that was recorded on this stream before. It allocates, and may be slower than Run.
	RunTimed(ctx context.Context, exe Executable, b *Bindings, since Event) ([]KernelTime, error)
	// Record makes e stand for all the work queued so far.
	Record(e Event) error
	// Wait holds later work back until what e stands for is done. It does not block the host.
	Wait(e Event) error
	// Sync blocks until all queued work is done.
	Sync() error
}

// KernelTime says when a kernel ran, by the device's clock. A kernel may do the work of several instructions, and an
// instruction may take several kernels.
type KernelTime struct {
	Instrs         []program.Instr
	Implementation string
	Start, End     time.Duration
}

// Event marks a point in a stream. One that was never recorded counts as reached.
type Event interface {
	// Sync blocks until the point is reached.
	Sync() error
	// Since is the device's time from an earlier event to this one. Both must have been reached.
	Since(earlier Event) (time.Duration, error)
}

// Reserve makes a span at least so large, once the stream's work is done. What it held is then lost.
func Reserve(d Device, s Stream, span *Span, size int) error {
	if span.Size >= size {
		return nil
	}
	if old := span.Memory; old != nil {
		*span = Span{}
		if err := cmp.Or(s.Sync(), old.Free()); err != nil {
			return err
		}
	}
	memory, err := d.Alloc(size)
	if err != nil {
		return fmt.Errorf("%s: %w", d.Info().Name, err)
	}
	*span = Span{Memory: memory, Size: size}
	return nil
}
