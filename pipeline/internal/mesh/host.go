package mesh

import (
	"context"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// exchangeOnHost does a collective where NCCL cannot. Sums go through this rank's members in order, and then over the ranks.
// Each member does a share of the work, unless other ranks are involved, which only one may call.
func (m member) exchangeOnHost(ctx context.Context, kind program.ExchangeKind) error {
	e := m.ends[m.number]
	from, err := e.device.fetch(e.src, &e.staged)
	if err != nil {
		return err
	}
	to := e.dst.Memory.Host()
	onDevice := to == nil
	if !onDevice {
		to = to[e.dst.Offset:]
	} else if to = e.received; len(to) < e.dst.Size {
		e.received = tensor.Alloc(e.dst.Size)
		to = e.received
	}
	e.from, e.to = tensor.View[float32](from), tensor.View[float32](to[:e.dst.Size])

	if m.world.Size > 1 {
		err = m.meet(ctx, func() error { return m.withRanks(kind) })
	} else if err = m.meet(ctx, nil); err == nil {
		m.doShare(kind)
		err = m.meet(ctx, nil)
	}
	if err != nil || !onDevice {
		return err
	}
	return e.device.stream.Upload(e.dst, to[:e.dst.Size])
}

// sumInto adds up the members' sources from an offset on. The sum may be the first one's own memory.
func (g *group) sumInto(sum []float32, offset int) {
	if first := g.ends[0].from[offset:]; len(sum) > 0 && &sum[0] != &first[0] {
		copy(sum, first)
	}
	for _, e := range g.ends[1:] {
		for i, value := range e.from[offset:][:len(sum)] {
			sum[i] += value
		}
	}
}

// spread copies a stretch of the first member's result to the others'.
func (g *group) spread(from, to int) {
	for _, e := range g.ends[1:] {
		copy(e.to[from:to], g.ends[0].to[from:to])
	}
}

func (m member) doShare(kind program.ExchangeKind) {
	switch own := m.ends[m.number]; kind {
	case program.AllGather:
		for i, e := range m.ends {
			copy(own.to[i*len(e.from):], e.from)
		}
	case program.ReduceScatter:
		m.sumInto(own.to, m.number*len(own.to))
	default:
		from, to := m.number*len(own.to)/len(m.ends), (m.number+1)*len(own.to)/len(m.ends)
		m.sumInto(m.ends[0].to[from:to], from)
		m.spread(from, to)
	}
}

func (g *group) withRanks(kind program.ExchangeKind) (err error) {
	switch first := g.ends[0]; kind {
	case program.AllGather:
		for i, e := range g.ends {
			copy(first.to[(g.world.Rank*len(g.ends)+i)*len(e.from):], e.from)
		}
		err = g.world.Gather(first.to)
		g.spread(0, len(first.to))
	case program.ReduceScatter:
		g.sumInto(first.from, 0)
		var sum []float32
		sum, err = g.world.Scatter(first.from)
		for i, e := range g.ends {
			copy(e.to, sum[i*len(e.to):])
		}
	default:
		g.sumInto(first.to, 0)
		err = g.world.Sum(tensor.Of(first.to))
		g.spread(0, len(first.to))
	}
	return err
}
