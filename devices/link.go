package devices

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices/internal/collective"
	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/internal/device"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/warning"
)

// linker is a device.Linker, which uses NCCL where all ranks can.
type linker struct {
	launch collective.Launch
	cards  int // that this machine's devices are dealt over; 0 on the CPU
	log    hclog.Logger
}

func newLinker(c Config, cards int) linker {
	return linker{collective.Launched(), cards, cmp.Or(c.Logger, hclog.NewNullLogger())}
}

// doing says what the members of a group do, for the log.
var doing = [...]string{program.Shards: "shards exchange their values", program.Replicas: "replicas add their gradients"}

func (l linker) Link(ranks device.Ranks, over program.MeshAxis, apart int, members [][]device.Member) ([]device.Group, error) {
	if over == program.Shards { // They are all in one process.
		l.launch, ranks = Alone().Launch, Alone()
	}
	onHost := doing[over] + " on the host"
	groups, obstacle := l.plan(over, apart, members)
	obstacle, err := agree(ranks, obstacle, "another rank cannot use NCCL")
	if err != nil {
		return nil, err
	}
	if obstacle != nil {
		l.log.Info(onHost, "why", obstacle)
		return nil, nil
	}
	var linked []device.Group
	for _, g := range groups {
		fault, err := l.start(ranks, g)
		if err != nil {
			return nil, err
		}
		if fault != nil {
			l.log.Warn(onHost+", as NCCL failed its check", "why", fault, warning.Key, warning.NCCLFallback)
			return nil, leave(groups)
		}
		linked = append(linked, g)
	}
	l.log.Info(doing[over]+" on the GPUs", "library", groups[0].Name(), "why", "each has a GPU of its own")
	return linked, nil
}

// plan gives the groups, or what keeps this rank from using NCCL.
func (l linker) plan(over program.MeshAxis, apart int, all [][]device.Member) (groups []*cuda.Group, obstacle error) {
	if l.cards == 0 {
		return nil, errors.New("they are on the CPU")
	}
	// Device i of the machine is on card i mod cards.
	for other := 1; other < len(all[0])*l.launch.LocalSize; other++ {
		if other*apart%l.cards == 0 {
			return nil, fmt.Errorf("two %v share a GPU, which NCCL does not allow", over)
		}
	}
	for _, members := range all {
		g, err := cuda.NewGroup(members, l.launch.Rank, l.launch.Size)
		if err != nil {
			return nil, err
		}
		groups = append(groups, g)
	}
	return groups, nil
}

// start joins a group and checks it. A fault is one that all ranks know of, and can go on from.
func (l linker) start(ranks device.Ranks, g *cuda.Group) (fault, err error) {
	var id string
	if l.launch.Rank == 0 {
		id, fault = g.NewID()
	}
	if fault, err = agree(ranks, fault, "NCCL does not start on rank 0"); fault != nil || err != nil {
		return fault, err
	}
	if id, err = ranks.Share(id); err != nil {
		return nil, err
	}
	right := false
	if fault = g.Join(id); fault == nil {
		right, fault = g.Check()
	}
	if fault != nil && l.launch.Size > 1 { // The other ranks may be waiting inside NCCL, where they cannot be told.
		return nil, fmt.Errorf("%w; NCCL_DEBUG=WARN shows why, and PIPE_LIBRARIES_NCCL=%s does without it", fault, cuda.NoNCCL)
	}
	if fault == nil && !right {
		fault = errors.New("a known sum came out wrong")
	}
	return agree(ranks, fault, "a known sum came out wrong on another rank")
}

// agree gives every rank a fault if any has one.
func agree(ranks device.Ranks, own error, elsewhere string) (fault, err error) {
	anywhere, err := ranks.Any(own != nil)
	if anywhere && own == nil {
		return errors.New(elsewhere), err
	}
	return own, err
}

func leave(groups []*cuda.Group) (err error) {
	for _, g := range groups {
		err = cmp.Or(err, g.Leave())
	}
	return err
}
