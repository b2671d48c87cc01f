package mesh

import (
	"context"
	"fmt"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// unit is one device of the mesh: one stage of one replica.
type unit struct {
	*lane
	stage  int
	state  *step.State
	loaded map[*program.Program]device.Executable

	needs        needs
	scratchLimit int
	bindings     device.Bindings
	frames       []device.Span // one for each batch in flight; none where programs run straight on a batch's slot
	staging      []byte        // on the host, for a device whose memory it cannot address
}

// needs is the memory that the loaded programs take, in bytes.
type needs struct{ arena, scratch, frame int }

// reserve notes the memory that a piece's tensors need.
func (u *unit) reserve(piece *program.Piece) {
	u.needs.arena = max(u.needs.arena, piece.Forward.ArenaBytes, piece.Backward.ArenaBytes)
	u.needs.frame = max(u.needs.frame, piece.FrameBytes)
}

// load chooses a piece's kernels, and notes the memory that they need.
func (u *unit) load(piece *program.Piece) error {
	for _, p := range [...]*program.Program{piece.Forward, piece.Backward} {
		if len(p.Instrs) == 0 || u.loaded[p] != nil {
			continue
		}
		limited := *p
		limited.ScratchLimit = u.scratchLimit
		executable, err := u.device.Load(&limited)
		if err != nil {
			return fmt.Errorf("loading the program for %s on %s: %w", p.Name, u.track, err)
		}
		u.loaded[p], u.needs.scratch = executable, max(u.needs.scratch, executable.ScratchBytes())
	}
	return nil
}

// run queues one half of a piece.
func (u *unit) run(ctx context.Context, p *program.Program, input device.Span) error {
	if len(p.Instrs) == 0 {
		return ctx.Err()
	}
	u.bindings.Regions[program.Input] = input
	return u.timed(p.Name, func() error { return u.Run(ctx, u.loaded[p], &u.bindings) })
}

// find gives the memory of a buffer, for a batch whose Input region is given.
func (u *unit) find(b *program.Buffer, input device.Span) device.Span {
	region := input
	if b.Region != program.Input {
		region = u.bindings.Regions[b.Region]
	}
	return region.Slice(b.Offset, b.Bytes())
}

func (u *unit) entry(e *step.Entry) device.Span { return u.find(e.Buffer, device.Span{}) }

// place is where a batch stands in the run.
type place struct{ step, sample, batch int }

// announce sets the scalars that the programs take from the host, if they take any.
func (u *unit) announce(at place) error {
	for _, scalar := range [...]struct {
		name  string
		value int
	}{{step.StepNumber, at.step}, {step.SamplePlace, at.sample}, {step.BatchPlace, at.batch}} {
		if e := u.state.Find(scalar.name); e != nil {
			if err := u.Fill(u.entry(e), uint32(scalar.value)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (u *unit) pending() device.Span {
	extent := u.state.Pending[u.stage]
	return u.bindings.Regions[program.State].Slice(extent.Offset, extent.Size)
}
