package devices

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices/internal/collective"
	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/internal/device"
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

const (
	onHost = "replicas add their gradients on the host"
	onGPUs = "replicas add their gradients on the GPUs"
)

func (l linker) Link(ranks device.Ranks, stages [][]device.Member) ([]device.Group, error) {
	groups, obstacle := l.plan(stages)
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
	l.log.Info(onGPUs, "library", groups[0].Name(), "why", "each replica has a GPU of its own")
	return linked, nil
}

// plan gives the groups, or what keeps this rank from using NCCL.
func (l linker) plan(stages [][]device.Member) (groups []*cuda.Group, obstacle error) {
	if l.cards == 0 {
		return nil, errors.New("they are on the CPU")
	}
	// Device i of the machine is on card i mod cards, and holds stage i mod stages.
	for apart := 1; apart < len(stages[0])*l.launch.LocalSize; apart++ {
		if apart*len(stages)%l.cards == 0 {
			return nil, errors.New("two replicas share a GPU, which NCCL does not allow")
		}
	}
	for _, members := range stages {
		if members[0].Span.Size == 0 {
			continue
		}
		g, err := cuda.NewGroup(members, l.launch.Rank, l.launch.Size)
		if err != nil {
			return nil, err
		}
		groups = append(groups, g)
	}
	if groups == nil {
		return nil, errors.New("there is nothing to add")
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
