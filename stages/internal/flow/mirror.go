package flow

import (
	"github.com/pipe/pipe/stages/internal/op"
	"github.com/pipe/pipe/stages/internal/sample"
)

// Mixup follows Batch, and takes the chain that op.Compiler.CompileMixup gave. It shows that chain each sample together
// with its mirror, which is as far from the batch's end as the sample is from its start.
func (p *Plan) Mixup(chain op.Chain) {
	p.linkRows("mixup: each sample with its mirror in the batch", mirrored{p.pending})
	p.Map(chain, 0)
	p.inPairs = true
}

// pairedRow gives the place in a batch of size n that is filled i-th, in the order 0, n-1, 1, n-2 and so on. One worker
// thus makes a sample and its mirror, and loads each only once.
func pairedRow(i, n int) int {
	if i%2 == 0 {
		return i / 2
	}
	return n - 1 - i/2
}

// mirrored is the origin of samples that come with their mirrors.
type mirrored struct{ upstream mapPlan }

func (m mirrored) String() string { return m.upstream.String() }
func (m mirrored) inner() mapPlan { return m.upstream }

func (m mirrored) open(r *run) (loader, error) {
	builder, err := m.upstream.newBuilder(r)
	if err != nil {
		return nil, err
	}
	n := len(builder.out)
	return &mirrorLoader{nestingLoader: nestingLoader{builder}, pair: [2][]sample.Buffer{make([]sample.Buffer, n), make([]sample.Buffer, n)}}, nil
}

// mirrorLoader keeps the last pair that it has built.
type mirrorLoader struct {
	nestingLoader
	pair  [2][]sample.Buffer
	first *row // of that pair, or nil
	uses  int  // of its batch
}

func (l *mirrorLoader) load(e element, into *sample.Sample) error {
	batch, own := e.row.batch, e.row.place
	mirror := len(batch.rows) - 1 - own
	if first := &batch.rows[min(own, mirror)]; first != l.first || batch.uses != l.uses {
		l.first = nil
		if err := l.builder.build(first.origin, l.pair[0]); err != nil {
			return err
		}
		if own != mirror {
			if err := l.builder.build(batch.rows[max(own, mirror)].origin, l.pair[1]); err != nil {
				return err
			}
		}
		l.first, l.uses = first, batch.uses
	}
	switch into.BatchKey = l.builder.run.plan.keyOf(batch.rows[0].origin); {
	case own < mirror:
		borrow(into, l.pair[0])
		into.Mirror = l.pair[1]
	case own > mirror:
		borrow(into, l.pair[1])
		into.Mirror = l.pair[0]
	default:
		borrow(into, l.pair[0])
		into.Mirror = nil
	}
	return nil
}
