package cuda

import (
	"cmp"
	"slices"

	"github.com/pipe/pipe/devices/internal/cuda/nccl"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Group is a device.Group that works with NCCL. Its members are on different cards.
type Group struct {
	nccl        *nccl.Library
	members     []member
	first, size int // the number of this process's first member, and the count of all
}

type member struct {
	*stream
	span device.Span
	comm nccl.Comm
}

// NewGroup plans a group in which each of some ranks has as many members. It waits for no other rank.
// The error says why NCCL cannot be used.
func NewGroup(members []device.Member, rank, ranks int) (*Group, error) {
	g := &Group{first: rank * len(members), size: ranks * len(members)}
	for _, m := range members {
		g.members = append(g.members, member{stream: m.Stream.(*stream), span: m.Span})
	}
	d := g.members[0].gpu
	if g.nccl = d.nccl; g.nccl == nil {
		return nil, d.whyNoNCCL
	}
	if d.policy.Deterministic {
		return g, nccl.FixOrder()
	}
	return g, nil
}

// Name is the library's, with its version.
func (g *Group) Name() string { return g.nccl.Name() }

// NewID gives what one rank has to hand to all, for Join.
func (g *Group) NewID() (id string, err error) {
	err = g.members[0].gpu.call(func() (err error) { id, err = g.nccl.NewID(); return err })
	return id, err
}

// together makes a call for each member, with its card's context.
func (g *Group) together(call func(m *member, number int) error) error {
	return g.nccl.Together(len(g.members), func(i int) error {
		m := &g.members[i]
		return m.gpu.call(func() error { return call(m, g.first+i) })
	})
}

// Join waits for all ranks to join.
func (g *Group) Join(id string) error {
	for i := range g.members {
		m := &g.members[i]
		m.gpu.mu.Lock()
		m.gpu.members = append(m.gpu.members, m)
		m.gpu.mu.Unlock()
	}
	return g.together(func(m *member, number int) error { return g.nccl.Join(&m.comm, id, number, g.size) })
}

// Leave frees what Join took, before the devices close. No sum may be under way.
func (g *Group) Leave() (err error) {
	for i := range g.members {
		m := &g.members[i]
		err = cmp.Or(err, m.gpu.change(m.leave))
	}
	return err
}

func (m *member) leave() error {
	comm := m.comm
	if m.comm = 0; comm == 0 {
		return nil
	}
	return m.gpu.nccl.Leave(comm)
}

// Run implements device.Group.
func (g *Group) Run(kind program.ExchangeKind, dst, src []device.Span) error {
	return g.together(func(m *member, number int) error {
		to, from := dst[number-g.first], src[number-g.first]
		source, err := locate(from, from.Size)
		if err != nil {
			return err
		}
		return m.at(to, to.Size, func(destination uintptr) error {
			collective := map[program.ExchangeKind]nccl.Collective{
				program.AllReduce: g.nccl.AllReduce, program.AllGather: g.nccl.AllGather, program.ReduceScatter: g.nccl.ReduceScatter,
			}[kind]
			return collective(m.comm, m.handle, destination, source, min(to.Size, from.Size)/4)
		})
	})
}

// sum adds the first bytes of the members' own spans.
func (g *Group) sum(bytes int) error {
	var spans []device.Span
	for _, m := range g.members {
		spans = append(spans, m.span.Slice(0, bytes))
	}
	return g.Run(program.AllReduce, spans, spans)
}

// checkedValues is the most that Check adds up.
const checkedValues = 256

// Check reports whether this rank's members get a known sum right. It borrows the start of their spans, so that it
// takes no memory beyond the plan.
func (g *Group) Check() (right bool, err error) {
	n := min(g.members[0].span.Size/4, checkedValues)
	terms := make([][]float32, len(g.members))
	for i := range terms {
		terms[i] = ramp(n, g.first+i+1)
	}
	saved, err := g.exchange(terms)
	if err != nil {
		return false, err
	}
	failure := g.sum(4 * n)
	sums, err := g.exchange(saved)
	want := ramp(n, g.size*(g.size+1)/2)
	wrong := slices.ContainsFunc(sums, func(sum []float32) bool { return !slices.Equal(sum, want) })
	return !wrong, cmp.Or(failure, err)
}

// ramp is multiples of a step. They are small, so that the sums of up to 2,000 members are exact in any order.
func ramp(n, step int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32((i%7 + 1) * step)
	}
	return values
}

// exchange puts values at the start of each member's span, and gives those that were there.
func (g *Group) exchange(values [][]float32) (old [][]float32, err error) {
	for i, m := range g.members {
		old = append(old, make([]float32, len(values[i])))
		err = cmp.Or(err, m.Download(tensor.Bytes(old[i]), m.span), m.Upload(m.span, tensor.Bytes(values[i])), m.Sync())
	}
	return old, err
}
