package devicetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
)

// rig drives one stream of a device. After its first error it does nothing, so a check reads straight through.
type rig struct {
	ctx    context.Context
	device device.Device
	stream device.Stream
	held   []device.Memory
	err    error
}

func withRig(ctx context.Context, d device.Device, check func(*rig)) error {
	r := &rig{ctx: ctx, device: d}
	r.stream = create(r, d.NewStream)
	if r.err != nil {
		return r.err
	}
	check(r)
	return r.close()
}

// close frees the rig's memory, and gives its error.
func (r *rig) close() error {
	err := r.stream.Sync()
	for _, memory := range r.held {
		err = errors.Join(err, memory.Free())
	}
	if r.err != nil {
		return r.err
	}
	return err
}

func (r *rig) do(action func() error) {
	if r.err == nil {
		r.err = action()
	}
}

func create[T any](r *rig, maker func() (T, error)) (made T) {
	if r.err == nil {
		made, r.err = maker()
	}
	return made
}

func (r *rig) expect(ok bool, format string, args ...any) {
	if r.err == nil && !ok {
		r.err = fmt.Errorf(format, args...)
	}
}

// expectBytes checks what a span holds.
func (r *rig) expectBytes(span device.Span, want []byte, what string) {
	r.expect(bytes.Equal(r.download(span), want), "%s: the device holds other bytes", what)
}

func (r *rig) hold(alloc func(int) (device.Memory, error), size int) device.Memory {
	memory := create(r, func() (device.Memory, error) { return alloc(size) })
	if r.err == nil {
		r.held = append(r.held, memory)
	}
	return memory
}

func (r *rig) alloc(size int) device.Span {
	return device.Span{Memory: r.hold(r.device.Alloc, size), Size: size}
}

// upload copies data to new memory. No data gives the empty span.
func (r *rig) upload(data []byte) device.Span {
	if len(data) == 0 {
		return device.Span{}
	}
	span := r.alloc(len(data))
	r.do(func() error { return r.stream.Upload(span, data) })
	return span
}

func (r *rig) download(span device.Span) []byte {
	data := make([]byte, span.Size)
	if span.Size > 0 {
		r.do(func() error { return r.stream.Download(data, span) })
		r.do(r.stream.Sync)
	}
	return data
}

func (r *rig) load(p *program.Program) device.Executable {
	return create(r, func() (device.Executable, error) { return r.device.Load(p) })
}

// bind uploads regions, and adds poisoned scratch.
func (r *rig) bind(exe device.Executable, regions *[program.Regions][]byte) *device.Bindings {
	var b device.Bindings
	for i, data := range regions {
		b.Regions[i] = r.upload(data)
	}
	if r.err == nil {
		b.Scratch = r.upload(optest.Poisoned(exe.ScratchBytes()))
	}
	return &b
}

func (r *rig) run(exe device.Executable, b *device.Bindings) {
	r.do(func() error { return r.stream.Run(r.ctx, exe, b) })
}
