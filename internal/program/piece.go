package program

// Piece is one pipeline stage's share of a program. For each batch, every stage runs Forward, from the first stage
// to the last, and then Backward, from the last to the first. Other batches may use the stage's arena in between,
// so whatever must last lies in the batch's own Input region, its frame.
//
// The later of two stages makes the copies between them, since the earlier one's frame is held for longer.
type Piece struct {
	Pull              []Transfer // before Forward
	Forward, Backward *Program
	Push              []Transfer // after Backward
	FrameBytes        int
	// Idle is what a replica runs in its place if it has no batch of this shape, but the others need its share of their
	// exchanges. It is nil if the replicas exchange nothing.
	Idle *Piece
}

// Transfer copies between a buffer in a piece's frame and its twin on an earlier stage.
type Transfer struct {
	Own, Twin *Buffer
	Stage     int // the twin's
}

// Everywhere is the owner of a State buffer that every stage holds alike.
const Everywhere = -1
