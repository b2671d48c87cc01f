package passes

import (
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Split cuts an optimized program into its stages' pieces. The batch's fields fill the start of the first stage's
// frame, and owner tells which stage holds each buffer of State. The Outputs are those of the last Forward.
func Split(p *program.Program, stages, fieldBytes int, owner func(*program.Buffer) int) []*program.Piece {
	s := splitter{owner: owner, maker: map[*program.Buffer]program.Origin{}, shared: map[*program.Buffer]bool{}, twins: map[copyOn]*program.Buffer{}}
	for range stages {
		s.pieces = append(s.pieces, &program.Piece{Forward: &program.Program{Name: p.Name}, Backward: &program.Program{Name: p.Name}})
	}
	s.pieces[0].FrameBytes = tensor.Align(fieldBytes)
	end := program.Origin{Stage: stages - 1}

	for _, instr := range p.Instrs {
		s.noteReads(instr.In, instr.Origin)
		for _, out := range instr.Out {
			s.maker[out.Buffer] = instr.Origin
		}
	}
	s.noteReads(p.Outputs, end)
	for _, instr := range p.Instrs {
		instr.In, instr.Out = s.localize(instr.In, instr.Stage), s.localize(instr.Out, instr.Stage)
		part := s.programOf(instr.Origin)
		part.Instrs = append(part.Instrs, instr)
	}
	s.programOf(end).Outputs = s.localize(p.Outputs, end.Stage)

	if stages == 1 { // No buffer has moved, so the program's own plan holds.
		s.pieces[0].Forward.ArenaBytes = p.ArenaBytes
		return s.pieces
	}
	for _, piece := range s.pieces {
		planMemory(piece.Forward, Options{})
		planMemory(piece.Backward, Options{})
	}
	return s.pieces
}

// copyOn names the copy of a buffer that a stage holds.
type copyOn struct {
	of    *program.Buffer
	stage int
}

type splitter struct {
	pieces []*program.Piece
	owner  func(*program.Buffer) int
	maker  map[*program.Buffer]program.Origin
	shared map[*program.Buffer]bool // the temporaries that are read outside the program that makes them
	twins  map[copyOn]*program.Buffer
}

// programOf is the program that an instruction goes to. The last stage turns straight back, so it needs only one.
func (s *splitter) programOf(o program.Origin) *program.Program {
	if o.Backward && o.Stage < len(s.pieces)-1 {
		return s.pieces[o.Stage].Backward
	}
	return s.pieces[o.Stage].Forward
}

func (s *splitter) noteReads(values []program.Value, reader program.Origin) {
	for _, v := range values {
		if v.Region == program.Arena && s.programOf(s.maker[v.Buffer]) != s.programOf(reader) {
			s.shared[v.Buffer] = true
		}
	}
}

func (s *splitter) localize(values []program.Value, stage int) []program.Value {
	local := make([]program.Value, len(values))
	for i, v := range values {
		local[i] = program.Value{Buffer: s.on(stage, v.Buffer), Shape: v.Shape}
	}
	return local
}

// on gives the buffer that holds b's contents on a stage.
func (s *splitter) on(stage int, b *program.Buffer) *program.Buffer {
	home := 0
	switch b.Region {
	case program.Arena:
		home = s.maker[b].Stage
	case program.State:
		home = s.owner(b)
	}
	if home == program.Everywhere || home == stage && !s.shared[b] {
		return b
	}
	if known, ok := s.twins[copyOn{b, stage}]; ok {
		return known
	}

	piece := s.pieces[stage]
	own := &program.Buffer{Name: b.Name, Region: program.Input, DType: b.DType, Len: b.Len, Offset: piece.FrameBytes}
	piece.FrameBytes += tensor.Align(b.Bytes())
	s.twins[copyOn{b, stage}] = own
	if home < stage {
		piece.Pull = append(piece.Pull, program.Transfer{Own: own, Twin: s.on(home, b), Stage: home})
	} else if home > stage {
		s.pieces[home].Push = append(s.pieces[home].Push, program.Transfer{Own: s.on(home, b), Twin: own, Stage: stage})
	}
	return own
}
