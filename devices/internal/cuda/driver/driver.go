// Package driver is the part of the CUDA driver's API that the back end uses.
//
// By default the driver is loaded at run time. With the build tag cu it is linked, through gorgonia.org/cu.
package driver

import "unsafe"

type (
	// Context is the driver's state for one card.
	Context uintptr
	// Stream is a queue of work.
	Stream uintptr
	// Event is a point in a stream.
	Event uintptr
	// Module is loaded PTX.
	Module uintptr
	// Function is a kernel of a module.
	Function uintptr
	// Graph is captured work, ready to launch.
	Graph uintptr
)

// Card is a physical device.
type Card struct {
	Name       string
	Memory     int
	Capability int // 10·major + minor
}

// Driver has a method for each call. All after SetContext need a context set on the calling thread.
// Those that take a stream return before their work is done, and allocate nothing.
type Driver interface {
	// Version is 1000·major + 10·minor of the newest CUDA that the driver supports.
	Version() (int, error)
	// Cards starts the driver.
	Cards() ([]Card, error)
	// Retain gives the card's primary context, which NVIDIA's libraries share.
	Retain(card int) (Context, error)
	Release(card int) error
	SetContext(Context) error

	FreeBytes() (int, error)
	Alloc(bytes int) (address uintptr, err error)
	Free(address uintptr) error
	AllocPinned(bytes int) ([]byte, error)
	FreePinned([]byte) error

	Upload(s Stream, dst uintptr, src []byte) error
	Download(s Stream, dst []byte, src uintptr) error
	Copy(s Stream, dst, src uintptr, bytes int) error
	Zero(s Stream, dst uintptr, bytes int) error
	Fill(s Stream, dst uintptr, word uint32, words int) error

	// NewStream gives a stream that does not wait for the default one.
	NewStream() (Stream, error)
	DestroyStream(Stream) error
	SyncStream(Stream) error

	// NewEvent gives an event whose SyncEvent sleeps, and leaves the core to the input side.
	NewEvent() (Event, error)
	DestroyEvent(Event) error
	Record(Stream, Event) error
	Wait(Stream, Event) error
	SyncEvent(Event) error
	Milliseconds(from, to Event) (float64, error)

	LoadModule(ptx string) (Module, error)
	UnloadModule(Module) error
	Function(m Module, name string) (Function, error)
	// Launch calls a kernel that has one parameter.
	Launch(s Stream, f Function, grid [2]int, threads int, param unsafe.Pointer) error

	// BeginCapture makes the stream keep its work for a graph, until EndCapture on the same thread.
	BeginCapture(Stream) error
	EndCapture(Stream) (Graph, error)
	LaunchGraph(Stream, Graph) error
	DestroyGraph(Graph) error
}
