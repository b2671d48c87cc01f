package mesh

import (
	"context"
	"maps"
	"slices"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// executable is a program that a device has loaded, cut at its exchanges. It is a device.Executable, but only to be described.
type executable struct{ segments []segment }

// segment is some instructions that the device runs, or else one that the mesh does.
type segment struct {
	kernels  device.Executable
	exchange *program.Instr
}

func isExchange(instr program.Instr) bool {
	_, ok := instr.Op.(program.Exchange)
	return ok
}

// loadProgram keeps the program's plan of memory, so values pass from one segment to the next where they lie.
func loadProgram(d device.Device, p *program.Program, scratchLimit int) (*executable, error) {
	e := new(executable)
	for rest := p.Instrs; len(rest) > 0; {
		length := slices.IndexFunc(rest, isExchange)
		if length == 0 {
			e.segments, rest = append(e.segments, segment{exchange: &rest[0]}), rest[1:]
			continue
		} else if length < 0 {
			length = len(rest)
		}
		part := *p
		part.Instrs, part.ScratchLimit, rest = rest[:length], scratchLimit, rest[length:]
		kernels, err := d.Load(&part)
		if err != nil {
			return nil, err
		}
		e.segments = append(e.segments, segment{kernels: kernels})
	}
	return e, nil
}

func (e *executable) each(visit func(device.Executable)) {
	for _, s := range e.segments {
		if s.kernels != nil {
			visit(s.kernels)
		}
	}
}

func (e *executable) ScratchBytes() (most int) {
	e.each(func(kernels device.Executable) { most = max(most, kernels.ScratchBytes()) })
	return most
}

func (e *executable) Cost() (sum device.Cost) {
	e.each(func(kernels device.Executable) {
		cost := kernels.Cost()
		sum.Launches, sum.BytesMoved = sum.Launches+cost.Launches, sum.BytesMoved+cost.BytesMoved
	})
	return sum
}

func (e *executable) Sources() map[string]string {
	sources := map[string]string{}
	e.each(func(kernels device.Executable) { maps.Copy(sources, kernels.Sources()) })
	return sources
}

func (e *executable) Implementations() (names []string) {
	for _, s := range e.segments {
		if s.kernels != nil {
			names = append(names, s.kernels.Implementations()...)
		} else {
			names = append(names, "exchange")
		}
	}
	return names
}

// exchange does an instruction that no kernel can, for a batch whose Input region is given.
func (d *meshDevice) exchange(ctx context.Context, instr *program.Instr, input device.Span) error {
	op := instr.Op.(program.Exchange)
	switch with := d.groups[op.Over]; op.Kind {
	case program.Await:
		return with.await()
	case program.Offer:
		if !d.offering {
			return nil
		}
		return with.offer()
	case program.Reload, program.Offload:
		return d.stream.timed(op.String(), func() error { return d.swap(instr.Out, op.Kind == program.Reload) })
	default:
		return d.stream.timed(op.String(), func() error {
			return with.exchange(ctx, op.Kind, d.find(instr.Out[0].Buffer, input), d.find(instr.In[0].Buffer, input))
		})
	}
}

// swap copies offloaded entries to the device, or back. The host's memory is pinned, so neither waits.
func (d *meshDevice) swap(values []program.Value, toDevice bool) (err error) {
	for i := 0; err == nil && i < len(values); i++ {
		span := d.find(values[i].Buffer, device.Span{})
		if kept := d.offloaded(d.state.Find(values[i].Name)); toDevice {
			err = d.stream.Upload(span, kept)
		} else {
			err = d.stream.Download(kept, span)
		}
	}
	return err
}

func (d *meshDevice) offloaded(e *step.Entry) []byte {
	h := e.Held[d.shard]
	return d.host[h.HostOffset:][:h.Stored().Bytes()]
}
