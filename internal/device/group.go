package device

// Member is one replica's part in a sum: a span of float32, and the stream that uses it.
type Member struct {
	Stream Stream
	Span   Span
}

// Group is the members that hold one stage, on all ranks. It lasts as long as their devices.
type Group interface {
	// Sum queues work on this rank's streams that replaces each span with the sum of all members'.
	Sum() error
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
	// Link makes a group of each stage's members, which are given by replica, unless their spans are empty. It leaves
	// the spans as they were. It gives none, on all ranks alike, if the host has to do the adding.
	Link(ranks Ranks, stages [][]Member) ([]Group, error)
}
