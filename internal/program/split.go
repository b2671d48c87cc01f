package program

import "github.com/pipe/pipe/internal/tensor"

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
}

// Transfer copies between a buffer in a piece's frame and its twin on an earlier stage.
type Transfer struct {
	Own, Twin *Buffer
	Stage     int // the twin's
}

// Everywhere is the owner of a State buffer that every stage holds alike.
const Everywhere = -1

// Split cuts an optimized program into its stages' pieces. The batch's fields fill the start of the first stage's
// frame, and owner tells which stage holds each buffer of State. The Outputs are those of the last Forward.
func Split(p *Program, stages, fieldBytes int, owner func(*Buffer) int) []*Piece {
	s := splitter{owner: owner, maker: map[*Buffer]Origin{}, shared: map[*Buffer]bool{}, twins: map[twin]*Buffer{}}
	for range stages {
		s.pieces = append(s.pieces, &Piece{Forward: &Program{Name: p.Name}, Backward: &Program{Name: p.Name}})
	}
	s.pieces[0].FrameBytes = tensor.Align(fieldBytes)
	end := Origin{Stage: stages - 1}

	for _, instr := range p.Instrs {
		s.noteReads(instr.In, instr.Origin)
		s.maker[instr.Out[0].Buffer] = instr.Origin
	}
	s.noteReads(p.Outputs, end)
	for _, instr := range p.Instrs {
		instr.In, instr.Out = s.localize(instr.In, instr.Stage), s.localize(instr.Out, instr.Stage)
		half := s.half(instr.Origin)
		half.Instrs = append(half.Instrs, instr)
	}
	s.half(end).Outputs = s.localize(p.Outputs, end.Stage)

	for _, piece := range s.pieces {
		planMemory(piece.Forward, Options{})
		planMemory(piece.Backward, Options{})
	}
	return s.pieces
}

type twin struct {
	of    *Buffer
	stage int
}

type splitter struct {
	pieces []*Piece
	owner  func(*Buffer) int
	maker  map[*Buffer]Origin
	shared map[*Buffer]bool // the temporaries that are read outside the half that makes them
	twins  map[twin]*Buffer
}

// half is the program that an instruction goes to. The last stage turns straight back, so it needs only one.
func (s *splitter) half(o Origin) *Program {
	if o.Backward && o.Stage < len(s.pieces)-1 {
		return s.pieces[o.Stage].Backward
	}
	return s.pieces[o.Stage].Forward
}

func (s *splitter) noteReads(values []Value, reader Origin) {
	for _, v := range values {
		if v.Region == Arena && s.half(s.maker[v.Buffer]) != s.half(reader) {
			s.shared[v.Buffer] = true
		}
	}
}

func (s *splitter) localize(values []Value, stage int) []Value {
	local := make([]Value, len(values))
	for i, v := range values {
		local[i] = Value{s.on(stage, v.Buffer), v.Shape}
	}
	return local
}

// on gives the buffer that holds b's contents on a stage.
func (s *splitter) on(stage int, b *Buffer) *Buffer {
	home := 0
	switch b.Region {
	case Arena:
		home = s.maker[b].Stage
	case State:
		home = s.owner(b)
	}
	if home == Everywhere || home == stage && !s.shared[b] {
		return b
	}
	if known, ok := s.twins[twin{b, stage}]; ok {
		return known
	}

	piece := s.pieces[stage]
	own := &Buffer{Name: b.Name, Region: Input, DType: b.DType, Len: b.Len, Offset: piece.FrameBytes}
	piece.FrameBytes += tensor.Align(b.Bytes())
	s.twins[twin{b, stage}] = own
	if home < stage {
		piece.Pull = append(piece.Pull, Transfer{own, s.on(home, b), home})
	} else if home > stage {
		s.pieces[home].Push = append(s.pieces[home].Push, Transfer{s.on(home, b), own, stage})
	}
	return own
}
