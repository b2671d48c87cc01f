// Package devices finds and opens the processors that pipe runs on: the CPU, and NVIDIA GPUs.
//
// A program needs only [Libraries], [List] and [SelfTest]. The rest, such as [Open] and [World], is how package pipeline
// reaches the devices: it keeps working, but it cannot run a model by itself.
package devices

import (
	"github.com/hashicorp/go-hclog"

	"github.com/pipe/pipe/devices/internal/cpu"
	"github.com/pipe/pipe/devices/internal/cuda"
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

	// KernelTimes, if set, is a CSV file that gains the time of each kernel that a GPU runs. Timing slows the run down.
	KernelTimes string `koanf:"kernel_times"`
}

func (l Libraries) cuda(log hclog.Logger) cuda.Options {
	return cuda.Options{
		DriverPath: l.CUDA, CuBLASPath: l.CuBLAS, CuDNNPath: l.CuDNN, NCCLPath: l.NCCL,
		OwnKernels: l.OwnKernels, KernelTimes: l.KernelTimes, Deterministic: true, Logger: log,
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
