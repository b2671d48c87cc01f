package devices

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices/internal/collective"
	"github.com/pipe/pipe/devices/internal/cpu"
	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/internal/cores"
	"github.com/pipe/pipe/internal/device"
)

// Config asks for logical devices: shares of physical ones, each with its own memory and streams.
type Config struct {
	Kind    string // CPU or CUDA
	Count   int
	Index   int // the first GPU to use
	Logical int // the shares in each physical device; 0 for one in a GPU, and as many as are needed in the CPU
	Threads int // of the CPU, for all its shares together; 0 for all that it has
	Memory  int // a cap for each; 0 for an equal share

	HalfPartials bool // lets a GPU's libraries add up the parts of a 16-bit product in 16 bits

	TF32, Deterministic bool
	Libraries           Libraries
	Logger              hclog.Logger
}

// Device is an open device. The memory in its Info is what it may use.
//
// Within this module it is also a device.Device, which is kept out of the API so that the form of programs can change.
type Device interface {
	Info() Info
	Close() error
}

// Set is open devices.
type Set []Device

// Close closes them all.
func (s Set) Close() (err error) {
	for _, d := range s {
		err = errors.Join(err, d.Close())
	}
	return err
}

// Open opens c.Count devices. It takes one from each physical device before it takes a second.
// The ranks on one machine take theirs in turn, and share its threads.
func Open(c Config) (Set, error) {
	switch c.Kind {
	case CPU:
		return openCPU(c)
	case CUDA:
		return openCUDA(c)
	}
	return nil, fmt.Errorf("%q is not a kind of device; use cpu or cuda", c.Kind)
}

func openCPU(c Config) (Set, error) {
	shares, ranks := max(c.Logical, c.Count), collective.Launched().LocalSize
	threads := max(cmp.Or(c.Threads, cores.Count()/ranks)/c.Count, 1)
	var set Set
	for i := range c.Count {
		s := newShare(cpu.Open(threads), newLinker(c, 0), i, shares, c.Memory)
		s.sharers = c.Count * ranks
		set = append(set, s)
	}
	return set, nil
}

func openCUDA(c Config) (Set, error) {
	options := c.Libraries.cuda(c.Logger)
	options.TF32, options.HalfPartials, options.Deterministic = c.TF32, c.HalfPartials, c.Deterministic
	options.CheckKernels = true
	cards, err := cuda.List(options)
	if err != nil {
		return nil, err
	}
	usable, shares := len(cards)-c.Index, max(c.Logical, 1)
	if usable < 1 {
		return nil, fmt.Errorf("there is no GPU %d, as this machine has %d; set device.index below that", c.Index, len(cards))
	}
	launch := collective.Launched()
	needed := c.Count * launch.LocalSize
	if usable*shares < needed {
		return nil, fmt.Errorf("the mesh needs %d devices, but there are %d from GPU %d on; set device.logical to %d to split them",
			needed, usable*shares, c.Index, (needed+usable-1)/usable)
	}
	var set Set
	for i := launch.LocalRank * c.Count; len(set) < c.Count; i++ {
		card := c.Index + i%usable
		d, err := cuda.Open(card, options)
		if err != nil {
			return nil, errors.Join(err, set.Close())
		}
		s := newShare(d, newLinker(c, usable), card*shares+i/usable, shares, c.Memory)
		s.sharers = (needed - i%usable + usable - 1) / usable
		set = append(set, s)
	}
	return set, nil
}

// share is a logical device.
type share struct {
	device.Device
	device.Linker
	info    Info
	sharers int
}

func newShare(d device.Device, l linker, number, shares, limit int) share {
	info := d.Info()
	info.Name = fmt.Sprintf("%s:%d", info.Kind, number)
	if limit > 0 {
		info.Memory = min(info.Memory, limit)
	} else {
		info.Memory /= shares
	}
	return share{Device: d, Linker: l, info: info}
}

func (s share) Info() Info { return s.info }

// Physical describes the whole processor, and counts the logical devices that this machine's ranks open on it.
func (s share) Physical() (whole Info, sharers int) { return s.Device.Info(), s.sharers }
