package mesh

import (
	"context"
	"fmt"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// meshDevice is one device of the mesh. It runs one shard of one pipeline stage of one replica.
type meshDevice struct {
	device device.Device
	stream *timedStream
	state  *step.State
	region step.Region
	loaded map[*program.Program]*executable

	replica, stage, shard int       // the replica counts over all ranks
	position              int       // in a step.Routine
	groups                [2]member // by program.MeshAxis
	offering              bool      // whether the batch is the replica's last of the step

	needs        needs
	scratchLimit int
	bindings     device.Bindings
	// frames hold the input and the saved activations of each micro-batch in flight. A direct mesh has none,
	// since its programs read a batch where it arrived.
	frames  []*frame
	host    []byte // holds the entries that are offloaded
	staging []byte // receives downloads, if the host cannot address the device's memory
}

// needs is the memory that the loaded programs take, in bytes.
type needs struct{ arena, scratch, frame int }

// reserve notes the memory that a piece's tensors need.
func (d *meshDevice) reserve(piece *program.Piece) {
	d.needs.arena = max(d.needs.arena, piece.Forward.ArenaBytes, piece.Backward.ArenaBytes)
	if d.needs.frame = max(d.needs.frame, piece.FrameBytes); piece.Idle != nil {
		d.reserve(piece.Idle)
	}
}

// load chooses a piece's kernels, and notes the scratch memory that they need.
func (d *meshDevice) load(piece *program.Piece) error {
	for _, p := range [...]*program.Program{piece.Forward, piece.Backward} {
		if len(p.Instrs) == 0 || d.loaded[p] != nil {
			continue
		}
		executable, err := loadProgram(d.device, p, d.scratchLimit)
		if err != nil {
			return fmt.Errorf("loading the program for %s on %s: %w", p.Name, d.device.Info().Name, err)
		}
		d.loaded[p], d.needs.scratch = executable, max(d.needs.scratch, executable.ScratchBytes())
	}
	if piece.Idle != nil {
		return d.load(piece.Idle)
	}
	return nil
}

// run queues the forward or the backward program of a piece.
func (d *meshDevice) run(ctx context.Context, p *program.Program, input device.Span) error {
	if len(p.Instrs) == 0 {
		return ctx.Err()
	}
	d.bindings.Regions[program.Input] = input
	for _, s := range d.loaded[p].segments {
		var err error
		if s.kernels != nil {
			err = d.stream.run(ctx, p.Name, s.kernels, &d.bindings)
		} else {
			err = d.exchange(ctx, s.exchange, input)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// find gives the memory of a buffer, for a batch whose Input region is given.
func (d *meshDevice) find(b *program.Buffer, input device.Span) device.Span {
	region := input
	if b.Region != program.Input {
		region = d.bindings.Regions[b.Region]
	}
	return region.Slice(b.Offset, b.Bytes())
}

// entry gives the memory of the device's share of an entry, which must be resident.
func (d *meshDevice) entry(e *step.Entry) device.Span {
	return d.find(e.Held[d.shard].Share, device.Span{})
}

func (d *meshDevice) extent(x step.Extent) device.Span {
	return d.bindings.Regions[program.State].Slice(x.Offset, x.Size)
}

// batchPosition counts the steps before a batch, and the samples and batches before it in its step.
type batchPosition struct{ step, sample, batch int }

// setPosition tells the programs which batch comes next, if they need to know. Dropout's random numbers depend on it.
func (d *meshDevice) setPosition(at batchPosition) error {
	for _, scalar := range [...]struct {
		name  string
		value int
	}{{step.StepNumber, at.step}, {step.SamplePlace, at.sample}, {step.BatchPlace, at.batch}} {
		if e := d.state.Find(scalar.name); e != nil {
			if err := d.stream.Fill(d.entry(e), uint32(scalar.value)); err != nil {
				return err
			}
		}
	}
	return nil
}

// fetch waits for all queued work, and gives the bytes of a span. They are the device's own if the host can address
// them. Otherwise they are a copy in staging, which grows if need be.
func (d *meshDevice) fetch(span device.Span, staging *[]byte) ([]byte, error) {
	if host := span.Memory.Host(); host != nil {
		return host[span.Offset:][:span.Size], d.stream.finish()
	}
	if len(*staging) < span.Size {
		*staging = tensor.Alloc(span.Size)
	}
	if err := d.stream.Download((*staging)[:span.Size], span); err != nil {
		return nil, err
	}
	return (*staging)[:span.Size], d.stream.finish()
}

func (d *meshDevice) read(e *step.Entry) (tensor.Tensor, error) {
	data, err := d.fetch(d.entry(e), new([]byte))
	return tensor.Tensor{Type: e.Type(), Data: data}, err
}

// deliver hands a program's output to a sink.
func (d *meshDevice) deliver(output program.Value, input device.Span, indices []int, sink Sink) error {
	data, err := d.fetch(d.find(output.Buffer, input), &d.staging)
	if err != nil {
		return err
	}
	return sink(indices, tensor.Tensor{Type: output.Type(), Data: data})
}
