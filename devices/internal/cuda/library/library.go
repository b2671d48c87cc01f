// Package library declares what the device needs from cuBLASLt and cuDNN, which multiply matrices and convolve for it
// as they do for PyTorch. It also finds their files.
package library

import (
	"github.com/pipe/pipe/devices/internal/cuda/driver"
	"github.com/pipe/pipe/devices/internal/cuda/kernels"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/tensor"
)

// Policy limits the algorithms that a library may choose. The choice never depends on a timing.
type Policy struct {
	TF32          bool // float32 factors may be rounded to tf32, for tensor cores
	HalfPartials  bool // the parts of a split 16-bit product may be added up in 16 bits
	Deterministic bool // sums must have the same order in each run
}

// Library is a loaded library. Start, Plan and Stop need the card's context, and one goroutine at a time.
type Library interface {
	// Name includes the version.
	Name() string
	// Epilogues lists those that the library has precompiled kernels for after an op, the empty one among them.
	// For an op that is not the library's, it lists none.
	Epilogues(program.Op) []program.Steps
	// Start readies the library for the current context.
	Start(Policy) error
	// Plan chooses an algorithm within the call's ScratchLimit. The op must have one of its Epilogues.
	Plan(kernels.Call) (Plan, error)
	// Stop frees what Start and Plan made.
	Stop()
}

// Plan is an algorithm for one op and its shapes.
type Plan interface {
	Name() string
	ScratchBytes() int
	// Queue makes the library's one call on a stream, which may be capturing.
	Queue(driver.Stream, kernels.Call) error
}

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

// StepsOf gives the epilogue of a call that a library takes.
func StepsOf(call kernels.Call) program.Steps {
	epilogue, _ := program.EpilogueOf(call.Op)
	steps, _ := epilogue.Steps()
	return steps
}
