// Package library declares what the device needs from one of NVIDIA's libraries of products, and finds their files.
package library

import (
	"errors"

	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/tensor"
)

// Policy limits the algorithms that a library may choose. The choice never depends on a timing.
type Policy struct {
	TF32          bool // float32 factors may be rounded to tf32, for tensor cores
	HalfPartials  bool // the parts of a split 16-bit product may be added up in 16 bits
	Deterministic bool // sums must have the same order in each run
}

// Library is a loaded library. Start and all that follows it need the card's context, and one goroutine at a time.
type Library interface {
	// Name includes the version.
	Name() string
	// Start readies the library for the current context.
	Start(Policy) error
	// Plan chooses an algorithm for a product with no epilogue, within the call's ScratchLimit, which is set.
	Plan(kernels.Call) (Plan, error)
	// Stop frees what Start and Plan made.
	Stop()
}

// Plan's errors for calls that the library is not for.
var (
	ErrOtherOp    = errors.New("not an op of this library")
	ErrNarrowOnly = errors.New("narrow factors give only a narrow result")
)

// Name is that of a plan, with the type that its tensor cores multiply, if it uses them.
func Name(algorithm string, factors tensor.DType, tensorCores bool) string {
	switch {
	case !tensorCores:
		return algorithm
	case factors == tensor.Float32:
		return algorithm + " tf32"
	}
	return algorithm + " " + factors.String()
}

// Plan is an algorithm for one op and its shapes.
type Plan interface {
	Name() string
	ScratchBytes() int
	// Queue adds the work of a call to a stream, which may be capturing.
	Queue(Queue, kernels.Call) error
}

// Queue is a stream that also takes the own kernels.
type Queue interface {
	Stream() driver.Stream
	Launch(...kernels.Launch) error
}
