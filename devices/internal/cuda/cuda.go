// Package cuda runs programs on NVIDIA GPUs.
package cuda

import (
	"errors"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/internal/device"
)

// Options are the choices that hold for a whole device.
type Options struct {
	TF32          bool // lets the libraries round the factors of products to tf32, for tensor cores
	Deterministic bool // keeps to kernels that give the same bits each time
	OwnKernels    bool // never use the libraries

	DriverPath, CuBLASPath, CuDNNPath string // files to load; an empty one is searched for

	Logger hclog.Logger
}

var errNoDriver = errors.New("libcuda.so.1 cannot be loaded; install NVIDIA's driver")

// Open opens the card with the given index. Each call gives a device of its own.
func Open(int, Options) (device.Device, error) { return nil, errNoDriver }

// List describes the cards. The error says why there is none.
func List(Options) ([]device.Info, error) { return nil, errNoDriver }
