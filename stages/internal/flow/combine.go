package flow

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// combined is a source that is made of other plans, its parts.
type combined struct {
	parts  []Plan
	notes  []string // to describe each part
	zipped bool     // whether a sample has a member from each part, rather than coming from one
	lead   int      // the part of a zip whose indices the pairs have
	join   func(r *run, parts []stream) stream
}

// combine makes a new plan take its samples from parts. Its source then only describes them.
func (p *Plan) combine(c *combined, scales []op.Scale) {
	pending, direct := fromParts{kind: p.Kind}, fromParts{kind: p.Kind}
	for _, part := range c.parts {
		pending.parts, direct.parts = append(pending.parts, part.pending), append(direct.parts, mapPlan{origin: part.base, chain: part.ops})
		p.pending.workers, p.rounds = max(p.pending.workers, part.pending.workers), max(p.rounds, part.rounds)
		p.varies = p.varies || part.varies
	}
	p.combined, p.pending.origin, p.base, p.scales = c, pending, direct, scales
}

func (c *combined) describe() (lines []string) {
	if c == nil {
		return nil
	}
	for i, part := range c.parts {
		lines = append(lines, fmt.Sprintf("  part %d, %s", i, c.notes[i]))
		for _, line := range part.describeStages() {
			lines = append(lines, "    "+line)
		}
	}
	return lines
}

// Concat makes a new plan give the samples of one part after those of another. The notes describe the parts, and the
// scales the fields.
func (p *Plan) Concat(parts []Plan, notes []string, scales []op.Scale) {
	p.combine(&combined{parts: parts, notes: notes, join: newConcat}, scales)
}

// partStreams are the streams of a combined source's parts.
type partStreams []stream

func (parts partStreams) stop() {
	for _, part := range parts {
		part.stop()
	}
}

type concat struct {
	partStreams
	firsts        []int
	pass, current int
}

func newConcat(r *run, parts []stream) stream {
	return &concat{partStreams: parts, firsts: r.plan.Firsts()}
}

func (c *concat) start(pass int) {
	c.pass, c.current = pass, 0
	c.partStreams[0].start(pass)
}

func (c *concat) read(dst []element) (int, error) {
	for c.current < len(c.partStreams) {
		n, err := c.partStreams[c.current].read(dst)
		for i := range n {
			dst[i].index += c.firsts[c.current]
		}
		if !endOfPass(err) {
			return n, err
		}
		if c.current++; c.current < len(c.partStreams) {
			c.partStreams[c.current].start(c.pass)
		}
	}
	return 0, io.EOF
}

// fromParts is the origin of a combined source's samples.
type fromParts struct {
	kind  string
	parts []mapPlan
}

func (f fromParts) String() string {
	names := make([]string, len(f.parts))
	for i, part := range f.parts {
		names[i] = part.String()
	}
	return fmt.Sprintf("%s(%s)", f.kind, strings.Join(names, ", "))
}

func (f fromParts) open(r *run) (loader, error) {
	l, fields := &partsLoader{combined: r.plan.combined, firsts: r.plan.Firsts()}, r.plan.Source.Info().Fields
	for i, plan := range f.parts {
		part := &partLoader{upstreamBuilder: upstreamBuilder{run: r.parts[i], mapPlan: plan}}
		for _, field := range plan.chain.Out {
			part.places = append(part.places, sample.Index(fields, field.Name))
		}
		l.parts = append(l.parts, part)
	}
	return l, nil
}

type partsLoader struct {
	combined *combined
	firsts   []int
	parts    []*partLoader
	latest   *partLoader // that the latest sample came from, unless the parts are zipped
}

func (l *partsLoader) load(e element, into *sample.Sample) error {
	if !l.combined.zipped {
		i := PartOf(l.firsts, e.index)
		e.index, l.latest = e.index-l.firsts[i], l.parts[i]
		return l.latest.load(e, into)
	}
	pairs := len(e.payload.members) / len(l.parts)
	for i, part := range l.parts {
		if !slices.ContainsFunc(part.places, func(place int) bool { return !into.Fields[place].Unwanted }) {
			continue
		}
		if err := part.load(e.member(i*pairs+e.at, l.combined.lead*pairs+e.at), into); err != nil {
			return err
		}
	}
	return nil
}

func (l *partsLoader) upstreams() (builders []*upstreamBuilder) {
	for _, part := range l.parts {
		builders = append(builders, &part.upstreamBuilder)
	}
	return builders
}

func (l *partsLoader) close() error { return closeUpstreams(l) }

// partLoader builds one part's fields straight into their places in the combined sample.
type partLoader struct {
	upstreamBuilder
	places []int // of the part's fields
}

func (l *partLoader) load(e element, into *sample.Sample) error {
	if err := l.open(func(field int) bool { return !into.Fields[l.places[field]].Unwanted }); err != nil {
		return err
	}
	b, chain := l.builder, &l.builder.mapPlan.chain
	for i, place := range l.places {
		outer := &into.Fields[place]
		if t := chain.Out[i].Type; !outer.Unwanted && t.Shape.Known() {
			b.out[i].Place(outer.Make(t).Data)
		}
		if len(chain.Kinds) == 0 { // A later crop can then spare the decoder some work.
			b.in.Fields[i].Window = outer.Window
		}
	}
	if err := l.build(e, b.out, into); err != nil {
		return err
	}
	for i, place := range l.places {
		into.Fields[place].Borrow(b.out[i].Tensor)
	}
	return nil
}
