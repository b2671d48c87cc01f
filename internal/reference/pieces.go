package reference

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// RunPieces takes one batch through the stages of a split program and back, and gives its outputs. Each stage has its
// own State. It verifies each program first, and gives it a new arena.
func RunPieces(pieces []*program.Piece, states [][]byte, fields []byte) (outputs []tensor.Tensor, err error) {
	memory := make([][program.Regions][]byte, len(pieces))
	bytes := func(stage int, b *program.Buffer) []byte { return memory[stage][b.Region][b.Offset:][:b.Bytes()] }
	run := func(stage int, p *program.Program) {
		if err = cmp.Or(err, p.Verify()); err != nil {
			return
		}
		memory[stage][program.Arena] = tensor.Alloc(p.ArenaBytes)
		RunProgram(p, &memory[stage])
		for _, v := range p.Outputs {
			outputs = append(outputs, v.In(&memory[stage]).Clone())
		}
	}
	for stage, piece := range pieces {
		memory[stage][program.State], memory[stage][program.Input] = states[stage], tensor.Alloc(piece.FrameBytes)
		if stage == 0 {
			copy(memory[0][program.Input], fields)
		}
		for _, transfer := range piece.Pull {
			copy(bytes(stage, transfer.Own), bytes(transfer.Stage, transfer.Twin))
		}
		run(stage, piece.Forward)
	}
	for stage, piece := range slices.Backward(pieces) {
		run(stage, piece.Backward)
		for _, transfer := range piece.Push {
			copy(bytes(transfer.Stage, transfer.Twin), bytes(stage, transfer.Own))
		}
	}
	return outputs, err
}
