package device

import (
	"github.com/pipe/pipe/internal/program"
)

// Member is one device's part in a group: the stream that its collectives are queued on, and some float32 of its memory that
// may be borrowed to check the group.
type Member struct {
	Stream Stream
	Span   Span
}

// Group is the devices that differ only along one axis of a mesh. It lasts as long as they do.
type Group interface {
	// Run queues a collective on the streams of this rank's members, each of which has a source and a destination.
	Run(kind program.ExchangeKind, dst, src []Span) error
}

// Ranks is the processes that share a run. Each must make the same calls in the same order.
type Ranks interface {
	// Any reports whether the flag is set on any rank.
	Any(flag bool) (bool, error)
	// Share gives every rank the text of rank 0.
	Share(text string) (string, error)
}

// Linker is a device that knows how the devices that were opened with it can add up their memory.
type Linker interface {
	// Link makes a group of each list of members. Those of a group are so many places apart among the opened devices, and
	// replicas are also joined with those of other ranks. It leaves the spans as they were. It gives no groups, on all ranks
	// alike, if the host has to do their work.
	Link(ranks Ranks, over program.MeshAxis, apart int, groups [][]Member) ([]Group, error)
}
