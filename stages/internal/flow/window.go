package flow

import (
	"fmt"
	"io"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Window stacks size consecutive samples into one with the given fields. Each window starts shift samples after the last.
func (p *Plan) Window(size, shift int, fields []sample.Field) {
	cuts := len(p.strides)
	p.regrouped = p.regrouped || p.varies
	p.derive(fields, func(upstream mapPlan) origin { return windows{upstream, size, cuts} })
	p.addChoice(fmt.Sprintf("window: %d, shift %d", size, shift), func(_ *run, in stream) stream {
		return &windower{stream: newReadAhead(in), size: size, shift: shift, perBlock: (size + shift - 1) / shift}
	})
}

// windower lets the windows that overlap share one payload, a block. A sample is then listed at most twice, however many
// windows it lies in.
type windower struct {
	stream
	size, shift int
	perBlock    int // windows

	block       element
	next, count int // of the block's windows
	ended       bool
	scratch     [16]element
	payloads    payloadPool
}

func (w *windower) start(pass int) {
	w.stream.start(pass)
	w.block.release()
	w.block, w.next, w.count, w.ended = element{}, 0, 0, false
}

func (w *windower) read(dst []element) (int, error) {
	for w.next == w.count {
		if w.ended {
			return 0, io.EOF
		}
		err := w.readBlock()
		if w.ended = endOfPass(err); err != nil && !w.ended {
			return 0, err
		}
	}
	n := min(len(dst), w.count-w.next)
	for i := range n {
		e := w.block.share()
		e.at = (w.next + i) * w.shift
		e.index, e.pass = e.payload.members[e.at].index, e.payload.members[e.at].pass
		dst[i] = e
	}
	w.next += n
	return n, nil
}

// readBlock starts with the samples of the last block that later windows need, or passes over those that none does.
func (w *windower) readBlock() (err error) {
	last, p := w.block, w.payloads.get()
	w.block, w.next, w.count = element{payload: p}, 0, 0
	if last.payload != nil {
		members, used := last.payload.members, w.perBlock*w.shift
		for _, e := range members[min(used, len(members)):] {
			p.members = append(p.members, e.share())
		}
		err = discard(w.stream, used-len(members), w.scratch[:])
		last.release()
	}
	for want := (w.perBlock-1)*w.shift + w.size; len(p.members) < want && err == nil; {
		var n int
		n, err = w.stream.read(w.scratch[:min(want-len(p.members), len(w.scratch))])
		p.members = append(p.members, w.scratch[:n]...)
	}
	if len(p.members) >= w.size {
		w.count = (len(p.members)-w.size)/w.shift + 1
	}
	return err
}

// windows is the origin of the samples after a Window.
type windows struct {
	upstream mapPlan
	size     int
	cuts     int // see Plan.nameAt
}

func (w windows) String() string { return fmt.Sprintf("window(%v)", w.upstream) }

func (w windows) open(r *run) (loader, error) {
	return &windowLoader{origin: w, upstream: upstreamBuilder{run: r, mapPlan: w.upstream}, types: make([]tensor.Type, len(w.upstream.chain.Out))}, nil
}

type windowLoader struct {
	origin   windows
	upstream upstreamBuilder
	types    []tensor.Type // of the latest window's fields
}

// load builds each member straight into its row, but for the first, whose shapes decide the window's.
func (l *windowLoader) load(e element, into *sample.Sample) error {
	if err := l.upstream.open(func(field int) bool { return !into.Fields[field].Unwanted }); err != nil {
		return err
	}
	b := l.upstream.builder
	for row := range l.origin.size {
		for i := range b.out {
			if b.out[i].Place(nil); row > 0 && b.mapPlan.makes(i) {
				b.out[i].Place(into.Fields[i].Row(row).Data)
			}
		}
		member := e.member(e.at+row, e.at)
		if err := l.upstream.build(member, b.out, into); err != nil {
			return err
		}
		for i := range b.out {
			switch value := &b.out[i]; {
			case !b.mapPlan.makes(i):
			case row == 0:
				copy(into.Fields[i].Make(l.typeOf(i, value.Type)).Data, value.Data)
			case !value.Shape.Equal(l.types[i].Shape[1:]):
				plan := l.upstream.run.plan
				return fmt.Errorf("data.%s: window: field %q of sample %s is %v, but the others in its window are %v; give them one size first",
					plan.Name, b.mapPlan.chain.Out[i].Name, plan.nameAt(l.origin.cuts, member.index), value.Shape, l.types[i].Shape[1:])
			}
		}
	}
	return nil
}

// typeOf gives the type of a field of a window whose members have the type t.
func (l *windowLoader) typeOf(field int, t tensor.Type) tensor.Type {
	if kept := l.types[field].Shape; kept == nil || !kept[1:].Equal(t.Shape) {
		l.types[field] = tensor.Type{DType: t.DType, Shape: slices.Concat(tensor.Shape{l.origin.size}, t.Shape)}
	}
	return l.types[field]
}

func (l *windowLoader) upstreams() []*upstreamBuilder { return []*upstreamBuilder{&l.upstream} }
func (l *windowLoader) close() error                  { return closeUpstreams(l) }
