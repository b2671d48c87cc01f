// Package devices finds and opens the processors that pipe runs on: the CPU, and NVIDIA GPUs.
package devices

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices/internal/cpu"
	"github.com/pipe/pipe/devices/internal/cuda"
	"github.com/pipe/pipe/devices/internal/devicetest"
	"github.com/pipe/pipe/internal/device"
)

// The kinds of device. Auto stands for CUDA where that works, and else for CPU.
const (
	Auto = "auto"
	CPU  = "cpu"
	CUDA = "cuda"
)

// Info describes a device.
type Info = device.Info

// Libraries names the files to load at run time. Any that is empty is searched for.
type Libraries struct {
	CUDA       string `koanf:"cuda"`
	CuBLAS     string `koanf:"cublas"`
	CuDNN      string `koanf:"cudnn"`
	NCCL       string `koanf:"nccl"` // or "none", to add replicas' gradients on the host
	MPI        string `koanf:"mpi"`
	OwnKernels bool   `koanf:"own_kernels"` // loads neither cuBLAS nor cuDNN
}

func (l Libraries) cuda(log hclog.Logger) cuda.Options {
	return cuda.Options{
		DriverPath: l.CUDA, CuBLASPath: l.CuBLAS, CuDNNPath: l.CuDNN, NCCLPath: l.NCCL,
		OwnKernels: l.OwnKernels, Deterministic: true, Logger: log,
	}
}

// List describes the CPU, and then each GPU. The error says why there is no GPU.
func List(libraries Libraries) ([]Info, error) {
	host := cpu.Open(0)
	defer host.Close()
	cards, err := cuda.List(libraries.cuda(hclog.NewNullLogger()))
	return append([]Info{host.Info()}, cards...), err
}

// Choose settles what kind Auto stands for, and says why.
func Choose(kind string, libraries Libraries) (chosen, reason string) {
	if kind != Auto {
		return kind, "it was asked for"
	}
	if _, err := cuda.List(libraries.cuda(hclog.NewNullLogger())); err != nil {
		return CPU, err.Error()
	}
	return CUDA, "a GPU is present"
}

// Check is the result of comparing one kernel with its reference.
type Check = devicetest.Row

// SelfTest runs every op on a device from List, and compares the results with plain Go's.
func SelfTest(ctx context.Context, info Info, libraries Libraries, log hclog.Logger) (checks []Check, err error) {
	c := Config{Kind: info.Kind, Count: 1, Deterministic: true, Libraries: libraries, Logger: log}
	if _, err := fmt.Sscanf(info.Name, info.Kind+":%d", &c.Index); err != nil {
		return nil, fmt.Errorf("%q does not name a device", info.Name)
	}
	set, err := Open(c)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, set.Close()) }()
	return devicetest.Check(ctx, set[0].(device.Device))
}
