package flow

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/stages/internal/sample"
	"github.com/pipe/pipe/stages/internal/source"
)

// Unbatch splits each sample into its rows, which have the given fields. If their number is Unknown, it computes the
// field counted to find out. If that has the same shape in every pass, it does so only once.
func (p *Plan) Unbatch(rows int, fields []sample.Field, counted int, sameEachPass bool) {
	if rows != source.Unknown {
		p.cut(fmt.Sprintf("unbatch: %d rows", rows), rows, fields, pieces{stage: "unbatch"})
		return
	}
	count := filterStage{name: "unbatch", mapPlan: p.pending.only(counted), judge: countRows}
	if sameEachPass && p.indexed() {
		count.results = new(filterResults)
	}
	direct := filterStage{name: count.name, mapPlan: p.direct(p.pending.nextChain()).only(counted), judge: countRows, keepsFailures: true}
	p.stages, p.choices = append(slices.Clip(p.stages), count.cutByCount()), append(slices.Clip(p.choices), direct.cutByCount())
	p.derivePieces(stride{n: mostPieces}, fields, pieces{stage: "unbatch"})
}

func countRows(b *sampleBuilder) (verdict, error) {
	rows := b.value().Shape[0]
	if rows > mostPieces {
		return verdict{}, fmt.Errorf("it has %d rows, over the limit of %d for samples that differ in length", rows, mostPieces)
	}
	return verdict{kept: true, number: int32(rows)}, nil
}

// cutByCount gives a stage that cuts each sample into as many pieces as its verdict says.
func (s filterStage) cutByCount() stage {
	return stage{s.stage().description, func(r *run, in stream) stream {
		counter := s.open(r, in)
		return newCutter(counter, mostPieces, func(i int) int { return int(counter.verdicts[i].number) })
	}}
}

func (p *Plan) cut(description string, count int, fields []sample.Field, how pieces) {
	p.addChoice(description, func(_ *run, in stream) stream { return newCutter(in, count, func(int) int { return count }) })
	p.derivePieces(stride{n: count, exact: true}, fields, how)
}

func (p *Plan) derivePieces(s stride, fields []sample.Field, how pieces) {
	how.cuts, p.strides = len(p.strides), append(slices.Clip(p.strides), s)
	p.derive(fields, func(upstream mapPlan) origin {
		how.upstream = upstream
		return how
	})
}

// cutter gives the pieces of each sample, which share a payload.
type cutter struct {
	stream
	stride  int
	countOf func(i int) int // the pieces of element i of the latest read

	chunk     []element
	next, end int // the part of the chunk that has not been cut
	piece     element
	serial    int
	payloads  payloadPool
}

func newCutter(in stream, stride int, countOf func(i int) int) *cutter {
	return &cutter{stream: in, stride: stride, countOf: countOf, chunk: make([]element, 2*cores.Count())}
}

func (c *cutter) start(pass int) {
	c.stream.start(pass)
	releaseAll(c.chunk[c.next:c.end])
	c.piece.release()
	c.next, c.end, c.piece = 0, 0, element{}
}

func (c *cutter) read(dst []element) (n int, _ error) {
	for c.piece.payload == nil || c.piece.at == c.piece.payload.whole.pieces {
		if err := c.nextSample(); err != nil {
			return 0, err
		}
	}
	for ; n < len(dst) && c.piece.at < c.piece.payload.whole.pieces; n++ {
		dst[n] = c.piece.share()
		c.piece.index, c.piece.at = c.piece.index+1, c.piece.at+1
	}
	return n, nil
}

func (c *cutter) nextSample() error {
	if c.next == c.end {
		n, err := c.stream.read(c.chunk)
		if c.next, c.end = 0, n; err != nil {
			return err
		}
	}
	c.piece.release()
	e, p := c.chunk[c.next], c.payloads.get()
	if p.members = append(p.members, e); p.whole == nil {
		p.whole = new(whole)
	}
	c.serial++
	p.whole.pieces, p.whole.serial, p.whole.built = c.countOf(c.next), c.serial, false
	c.piece, c.next = element{index: e.index * c.stride, pass: e.pass, payload: p}, c.next+1
	return nil
}

// whole holds the pieces of one sample. The first worker that needs any of them makes them all.
type whole struct {
	pieces int
	serial int // tells the sample from others that the payload has held

	mu     sync.Mutex
	built  bool
	fields []sample.Buffer // a field that is cut has a row for each piece
}

// pieces is the origin of the samples after an Unbatch or Patches.
type pieces struct {
	stage    string
	upstream mapPlan
	patches  *Patches // nil if the pieces are rows
	cuts     int      // see Plan.nameAt
}

func (p pieces) String() string { return fmt.Sprintf("%s(%v)", p.stage, p.upstream) }

func (p pieces) open(r *run) (loader, error) {
	l := &pieceLoader{origin: p, upstream: upstreamBuilder{run: r, mapPlan: p.upstream}}
	if p.patches != nil {
		l.patches = newPatchCutter(p.patches, p.upstream.chain.Out)
	}
	return l, nil
}

type pieceLoader struct {
	origin   pieces
	upstream upstreamBuilder
	patches  *patchCutter

	// A loader that makes only some fields cannot share them. It keeps those of its latest sample for itself.
	own    whole
	ownFor *whole
}

func (l *pieceLoader) load(e element, into *sample.Sample) error {
	err := l.upstream.open(func(field int) bool {
		return !into.Fields[field].Unwanted || l.patches != nil && l.origin.patches.needs(field, into.Fields)
	})
	if err != nil {
		return err
	}
	w := e.payload.whole
	if l.upstream.builder.mapPlan.needed != nil || l.upstream.run.choosing {
		if l.ownFor != w || l.own.serial != w.serial {
			l.ownFor, l.own.serial, l.own.pieces, l.own.built = w, w.serial, w.pieces, false
		}
		w = &l.own
	}
	if err := l.fill(w, e.payload.members[0], into); err != nil {
		return err
	}
	for i := range into.Fields {
		switch {
		case into.Fields[i].Unwanted:
		case l.patches == nil || slices.Contains(l.origin.patches.Fields, i):
			into.Fields[i].Borrow(w.fields[i].Row(e.at))
		default:
			into.Fields[i].Borrow(w.fields[i].Tensor)
		}
	}
	return nil
}

// fill makes the pieces of a sample, unless that has been done.
func (l *pieceLoader) fill(w *whole, of element, into *sample.Sample) error {
	if !w.mu.TryLock() { // Waiting for another worker needs no core, so the tuner may add workers to read later samples.
		start := time.Now()
		w.mu.Lock()
		into.Waited += time.Since(start)
	}
	defer w.mu.Unlock()
	if w.built {
		return nil
	}
	if w.fields == nil {
		w.fields = make([]sample.Buffer, len(into.Fields))
	}
	b, out := l.upstream.builder, w.fields
	if l.patches != nil {
		out = b.out
	}
	err := l.upstream.build(of, out, into)
	if err != nil {
		return err
	}
	if l.patches != nil {
		err = l.patches.cut(w.fields, out, b.mapPlan, of)
	} else {
		err = checkRows(w, b.mapPlan)
	}
	if w.built = err == nil; err != nil {
		plan := b.run.plan
		return fmt.Errorf("data.%s: %s: sample %s: %w", plan.Name, l.origin.stage, plan.nameAt(l.origin.cuts, of.index), err)
	}
	return nil
}

func checkRows(w *whole, plan mapPlan) error {
	for i, f := range plan.chain.Out {
		if plan.makes(i) && w.fields[i].Shape[0] != w.pieces {
			return fmt.Errorf("field %q has %d rows, but must have %d; give all its fields one length", f.Name, w.fields[i].Shape[0], w.pieces)
		}
	}
	return nil
}

func (l *pieceLoader) upstreams() []*upstreamBuilder { return []*upstreamBuilder{&l.upstream} }
func (l *pieceLoader) close() error                  { return closeUpstreams(l) }
