package devicetest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

var behaviours = []struct {
	name  string
	check func(*rig)
}{
	{"the device describes itself", describesItself},
	{"new memory is zero", allocatesZeros},
	{"the peak counts live memory", countsPeak},
	{"copies keep to their spans", copiesSpans},
	{"an upload frees ordinary memory at once", uploadsEagerly},
	{"events order two streams", ordersStreams},
	{"events tell the time", tellsTime},
	{"state lasts, and bindings may change", keepsState},
	{"a cancelled run does all or nothing", cancelsWhole},
}

// pattern is n bytes without a short period.
func pattern(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(1 + i%251)
	}
	return data
}

func describesItself(r *rig) {
	info := r.device.Info()
	r.expect(strings.HasPrefix(info.Name, info.Kind+":") && info.Model != "" && info.Memory > 0, "its Info is %+v", info)
}

func allocatesZeros(r *rig) {
	for _, size := range []int{1, 1000, 3 << 20} {
		used := create(r, func() (device.Memory, error) { return r.device.Alloc(size) })
		r.do(func() error { return r.stream.Upload(device.Span{Memory: used, Size: size}, pattern(size)) })
		r.do(r.stream.Sync)
		r.do(func() error { return used.Free() })
		r.expectBytes(r.alloc(size), make([]byte, size), "after Alloc")
	}
}

func countsPeak(r *rig) {
	size := r.device.PeakBytes() + 1<<20
	for range 2 {
		memory := create(r, func() (device.Memory, error) { return r.device.Alloc(size) })
		r.do(func() error { return memory.Free() })
	}
	peak := r.device.PeakBytes()
	r.expect(peak >= size && peak < 2*size, "the peak is %d after holding %d bytes twice in turn", peak, size)
}

func copiesSpans(r *rig) {
	want := pattern(4096)
	span := r.upload(want)

	r.do(func() error { return r.stream.Upload(span.Slice(5, 3), []byte{7, 8, 9}) })
	copy(want[5:], []byte{7, 8, 9})
	r.expectBytes(span, want, "after Upload")

	r.do(func() error { return r.stream.Copy(span.Slice(2001, 999), span.Slice(3, 999)) })
	copy(want[2001:], want[3:][:999])
	r.expectBytes(span, want, "after Copy")

	r.do(func() error { return r.stream.Fill(span.Slice(260, 404), 0x7f800201) })
	copy(want[260:], bytes.Repeat([]byte{1, 2, 0x80, 0x7f}, 101))
	r.expectBytes(span, want, "after Fill")

	r.expectBytes(span.Slice(257, 11), want[257:][:11], "in part of a span")
}

func uploadsEagerly(r *rig) {
	data := pattern(1 << 20)
	span := r.upload(data)
	clear(data)
	r.expectBytes(span, pattern(len(data)), "after the source changed")
}

func ordersStreams(r *rig) {
	want := pattern(1 << 20)
	pinned := r.hold(r.device.AllocPinned, len(want))
	slot, result := r.alloc(len(want)), r.alloc(len(want))
	copier, arrived := create(r, r.device.NewStream), create(r, r.device.NewEvent)
	r.do(func() error {
		copy(pinned.Host(), want)
		return errors.Join(
			copier.Upload(slot, pinned.Host()[:len(want)]), copier.Record(arrived),
			r.stream.Wait(arrived), r.stream.Copy(result, slot))
	})
	r.expectBytes(result, want, "after waiting for an upload")
}

func tellsTime(r *rig) {
	const pause = 2 * time.Millisecond
	start, end := create(r, r.device.NewEvent), create(r, r.device.NewEvent)
	r.do(func() error { return errors.Join(start.Sync(), r.stream.Wait(start)) }) // unrecorded, so reached
	r.do(func() error { return errors.Join(r.stream.Record(start), start.Sync()) })
	time.Sleep(pause)
	r.do(func() error { return errors.Join(r.stream.Record(end), end.Sync()) })
	elapsed := create(r, func() (time.Duration, error) { return end.Since(start) })
	r.expect(elapsed >= pause/2, "%v passed between events that were %v apart", elapsed, pause)
}

// counter is a program that adds twice its input to each of two numbers in State.
type counter struct {
	exe      device.Executable
	bindings *device.Bindings
}

func newCounter(r *rig) counter {
	scalar := func(region program.Region, place int) program.Value {
		return program.Value{Buffer: &program.Buffer{Region: region, DType: tensor.Float32, Len: 1, Offset: place * tensor.Alignment}}
	}
	add := func(sum, a, b program.Value) program.Instr {
		return program.Instr{Op: program.Map{Formula: program.Apply(program.Add)}, In: []program.Value{a, b}, Out: []program.Value{sum}}
	}
	x, twice := scalar(program.Input, 0), scalar(program.Arena, 0)
	first, second := scalar(program.State, 0), scalar(program.State, 1)
	exe := r.load(&program.Program{
		Name:       "counter",
		Instrs:     []program.Instr{add(twice, x, x), add(first, first, twice), add(second, second, twice)},
		ArenaBytes: tensor.Alignment,
	})
	return counter{exe, r.bind(exe, &[program.Regions][]byte{
		program.Arena: optest.Poisoned(tensor.Alignment),
		program.State: make([]byte, 2*tensor.Alignment),
		program.Input: tensor.Bytes([]float32{1}),
	})}
}

func (c counter) expect(r *rig, want float32) {
	state := tensor.View[float32](r.download(c.bindings.Regions[program.State]))
	got := []float32{state[0], state[tensor.Alignment/4]}
	r.expect(slices.Equal(got, []float32{want, want}), "the counts are %v, not %v", got, want)
}

func keepsState(r *rig) {
	c := newCounter(r)
	slots := r.upload(tensor.Bytes([]float32{0: 10, tensor.Alignment / 4: 100}))
	r.run(c.exe, c.bindings)
	for i := range 6 {
		c.bindings.Regions[program.Input] = slots.Slice(i%2*tensor.Alignment, 4)
		r.run(c.exe, c.bindings)
	}
	c.expect(r, 2*(1+3*10+3*100))
}

func cancelsWhole(r *rig) {
	c := newCounter(r)
	ctx, cancel := context.WithCancel(r.ctx)
	cancel()
	var count float32
	r.do(func() error {
		err := r.stream.Run(ctx, c.exe, c.bindings)
		if errors.Is(err, context.Canceled) {
			return nil
		}
		count = 2
		return err
	})
	c.expect(r, count)
	r.run(c.exe, c.bindings)
	c.expect(r, count+2)
}
