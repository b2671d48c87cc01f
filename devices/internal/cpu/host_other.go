//go:build !linux && !darwin && !windows

package cpu

import (
	"runtime"

	"github.com/pipe/pipe/internal/tensor"
)

func mapMemory(bytes int) (data []byte, release func() error, err error) {
	return tensor.Alloc(bytes), nil, nil
}

// describeHost gives a memory of 0, for unknown.
func describeHost() (model string, memory int) { return runtime.GOARCH, 0 }
