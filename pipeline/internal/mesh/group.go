package mesh

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/pipe/pipe/devices"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/pipeline/internal/step"
)

// group is this rank's devices that differ only along one axis of the mesh. Each calls its methods from its own goroutine.
type group struct {
	ends   []*end
	linked device.Group   // nil if the host does the collectives
	world  *devices.World // the ranks that have members

	mu      sync.Mutex // guards what follows, and the ends' side streams
	waiting int
	round   *round
	summed  int // the buckets of this step whose sums have started
}

// end is a device's side of a group.
type end struct {
	device   *meshDevice
	dst, src device.Span // of the collective under way

	// A linked group has streams of its own, so that a collective can go on beside the device's kernels.
	side                   device.Stream
	ready, done, scattered device.Event
	buckets                []device.Span
	offered                int

	// The host works on these, which are the device's own memory or else copies.
	to, from         []float32
	staged, received []byte
}

// member is a device's place in a group.
type member struct {
	*group
	number int
}

// addsOverReplicas reports whether the replicas ever exchange anything. Without a partition they do so only in training.
func (m *Mesh) addsOverReplicas() bool {
	return m.settings.Replicas > 1 && (m.programs.Update != nil || m.settings.Partitions())
}

// makeGroups links the devices along each axis of the mesh that has more than one.
func (m *Mesh) makeGroups() error {
	var shards, replicas [][]*meshDevice
	if m.settings.Shards > 1 {
		shards = slices.Collect(slices.Chunk(m.devices, m.settings.Shards))
	}
	for position := 0; m.addsOverReplicas() && position < len(m.replicas[0]); position++ {
		replicas = append(replicas, nil)
		for _, replica := range m.replicas {
			replicas[position] = append(replicas[position], replica[position])
		}
	}
	if err := m.linkAxis(program.Shards, 1, shards); err != nil {
		return err
	}
	return m.linkAxis(program.Replicas, len(m.replicas[0]), replicas)
}

func (m *Mesh) linkAxis(over program.MeshAxis, apart int, all [][]*meshDevice) (err error) {
	if len(all) == 0 {
		return nil
	}
	groups, members := make([]*group, len(all)), make([][]device.Member, len(all))
	for i, own := range all {
		groups[i] = &group{world: devices.Alone()}
		// With a partition, the groups call MPI whenever their programs do. Otherwise they take turns, in allReduce.
		if over == program.Replicas && m.settings.Partitions() {
			groups[i].world, err = m.options.World.Channel()
		} else if over == program.Replicas {
			groups[i].world = m.options.World
		}
		for number := 0; err == nil && number < len(own); number++ {
			d := own[number]
			e := &end{device: d, buckets: m.bucketsOf(d)}
			err = e.open()
			d.groups[over], groups[i].ends = member{groups[i], number}, append(groups[i].ends, e)
			members[i] = append(members[i], device.Member{Stream: e.side, Span: d.extent(step.Extent{Size: d.region.Bytes})})
		}
		if err != nil {
			return err
		}
	}
	if err := m.Wait(); err != nil { // The check of a link borrows some State.
		return err
	}
	linked, err := m.devices[0].device.(device.Linker).Link(m.options.World, over, apart, members)
	for i, g := range linked {
		groups[i].linked = g
	}
	return err
}

func (e *end) open() (err error) {
	e.side, err = e.device.device.NewStream()
	for _, event := range []*device.Event{&e.ready, &e.done, &e.scattered} {
		if err == nil {
			*event, err = e.device.device.NewEvent()
		}
	}
	return err
}

// round is one meeting of a group's members.
type round struct {
	over chan struct{}
	err  error
}

// meet waits for all members, and has the last to come do something for them all. It does not wait for their devices.
func (g *group) meet(ctx context.Context, last func() error) error {
	g.mu.Lock()
	if g.waiting++; g.waiting == 1 {
		g.round = &round{over: make(chan struct{})}
	}
	r := g.round
	if g.waiting == len(g.ends) {
		if g.waiting = 0; last != nil {
			r.err = last()
		}
		close(r.over)
	}
	g.mu.Unlock()
	select {
	case <-r.over:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// exchange queues a collective. Later work on the device waits for it, except that a ReduceScatter needs an await.
func (m member) exchange(ctx context.Context, kind program.ExchangeKind, dst, src device.Span) error {
	e := m.ends[m.number]
	if e.dst, e.src = dst, src; m.linked == nil {
		return m.exchangeOnHost(ctx, kind)
	}
	if err := e.device.stream.Record(e.ready); err != nil {
		return err
	}
	err := m.meet(ctx, func() (err error) {
		var dst, src []device.Span
		for _, e := range m.ends {
			dst, src, err = append(dst, e.dst), append(src, e.src), cmp.Or(err, e.side.Wait(e.ready))
		}
		if err == nil {
			err = m.linked.Run(kind, dst, src)
		}
		for _, e := range m.ends {
			if kind == program.ReduceScatter {
				err = cmp.Or(err, e.side.Record(e.scattered))
			} else {
				err = cmp.Or(err, e.side.Record(e.done))
			}
		}
		return err
	})
	if err != nil || kind == program.ReduceScatter {
		return err
	}
	return e.device.stream.Wait(e.done)
}

func (m member) await() error {
	if m.linked == nil {
		return nil
	}
	return m.ends[m.number].device.stream.Wait(m.ends[m.number].scattered)
}
