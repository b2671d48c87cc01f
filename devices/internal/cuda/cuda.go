// Package cuda runs programs on NVIDIA GPUs.
//
// It needs only the driver, which it loads at run time. Much as torch.compile does, it generates kernels for a program's
// shapes, and leaves matmuls and convolutions to cuBLASLt and cuDNN. Those also have kernels of the project's own,
// which check each plan of a library's before its first use, and take its place if it is wrong or the library is
// absent. A program with its bindings is captured as one CUDA graph, and replayed.
package cuda

import (
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/devices/internal/cuda/kernels/params"
	"github.com/pipe/pipe/devices/internal/cuda/library"
	"github.com/pipe/pipe/devices/internal/cuda/nccl"
	"github.com/pipe/pipe/internal/device"
)

// Options are the choices that hold for a whole device.
type Options struct {
	// TF32 lets the libraries round float32 factors to tf32, for their tensor cores.
	TF32 bool

	// HalfPartials lets the libraries add up the parts of a 16-bit product in 16 bits.
	HalfPartials bool

	Deterministic bool // keeps to kernels that give the same bits each time
	OwnKernels    bool // never use cuBLASLt or cuDNN

	// CheckKernels compares a few generated kernels with the reference before the device's first allocation, once for
	// each build, driver and card.
	CheckKernels bool

	// Strict makes it an error that a library is installed but unusable. Otherwise own kernels take its place.
	Strict bool

	// KernelTimes, if set, is a CSV file to which Close adds the time of each launch. Programs then run more slowly.
	KernelTimes string

	DriverPath, CuBLASPath, CuDNNPath, NCCLPath string // files to load; an empty one is searched for

	Logger hclog.Logger
}

// NoNCCL is the NCCLPath that leaves NCCL unloaded.
const NoNCCL = "none"

// List describes the cards. The error says why there is none.
func List(o Options) ([]device.Info, error) {
	s, err := find(o)
	if err != nil {
		return nil, err
	}
	infos := make([]device.Info, len(s.cards))
	for i := range infos {
		infos[i] = s.info(i)
	}
	return infos, nil
}

// Open opens the card with the given index. Each call gives a device of its own.
func Open(index int, o Options) (device.Device, error) {
	s, err := find(o)
	if err != nil {
		return nil, err
	}
	if index < 0 || index >= len(s.cards) {
		return nil, fmt.Errorf("there is no GPU with index %d: libcuda sees %d, numbered from 0; set device.index to one that `pipe devices` lists", index, len(s.cards))
	}
	if card := s.cards[index]; card.Capability < params.Capability {
		return nil, fmt.Errorf("the %s has compute capability %s, and the kernels need %s or later; use a newer card, or --device cpu",
			card.Name, capability(card.Capability), capability(params.Capability))
	}
	d, err := newGPU(s, index, library.Policy{TF32: o.TF32, HalfPartials: o.HalfPartials, Deterministic: o.Deterministic})
	if err != nil {
		return nil, fmt.Errorf("opening cuda:%d: %w", index, err)
	}
	if o.KernelTimes != "" {
		if d.profiler.file, err = openKernelTimes(o.KernelTimes); err != nil {
			return nil, errors.Join(err, d.Close())
		}
	}
	if o.CheckKernels {
		d.ready = sync.OnceValue(d.checkKernels)
	}
	return d, nil
}

// system is what the machine has installed.
type system struct {
	driver    driver.Driver
	version   int
	cards     []driver.Card
	libraries []library.Library
	nccl      *nccl.Library
	whyNoNCCL error
	strict    bool
	log       hclog.Logger
}

func find(o Options) (s system, err error) {
	if s.strict, s.log = o.Strict, o.Logger; s.log == nil {
		s.log = hclog.NewNullLogger()
	}
	if s.driver, err = driver.Open(o.DriverPath); err != nil {
		return s, err
	}
	if s.version, err = s.driver.Version(); err != nil {
		return s, err
	}
	if s.version < kernels.OldestDriver {
		return s, fmt.Errorf("the NVIDIA driver (libcuda) is too old: it supports CUDA %s, and the kernels need %s; update it to release 530 or later",
			version(s.version), version(kernels.OldestDriver))
	}
	if s.cards, err = s.driver.Cards(); err != nil {
		return s, err
	}
	if err := s.loadNCCL(o.NCCLPath); err != nil || o.OwnKernels {
		return s, err
	}
	return s, s.loadLibraries(o)
}

// loadNCCL fails only for a file that was asked for by its path.
func (s *system) loadNCCL(path string) error {
	if path == NoNCCL {
		s.whyNoNCCL = errors.New("libraries.nccl is " + NoNCCL)
		return nil
	}
	if s.nccl, s.whyNoNCCL = nccl.Load(path); s.whyNoNCCL != nil && path != "" {
		return fmt.Errorf("%w; correct the path of NCCL, or leave it unset", s.whyNoNCCL)
	}
	return nil
}

func (s *system) info(index int) device.Info {
	card := s.cards[index]
	features := []string{"compute capability " + capability(card.Capability), "driver for CUDA " + version(s.version)}
	for _, l := range s.libraries {
		features = append(features, l.Name())
	}
	if s.nccl != nil {
		features = append(features, s.nccl.Name())
	}
	return device.Info{Name: fmt.Sprint("cuda:", index), Kind: "cuda", Model: card.Name, Memory: card.Memory, Features: features}
}

func version(v int) string    { return fmt.Sprintf("%d.%d", v/1000, v%1000/10) }
func capability(c int) string { return fmt.Sprintf("%d.%d", c/10, c%10) }
