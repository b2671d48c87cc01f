package gemm

import (
	"github.com/pipe/pipe/internal/kernel/team"
)

// Kernel is a planned matrix product or convolution. One goroutine runs it at a time.
type Kernel interface {
	// Name says which form it takes.
	Name() string
	// ScratchLen is the number of float32s that Run needs for itself.
	ScratchLen() int
	Run(*team.Team, Operands)
}

// Operands are the memory of one run of a Kernel. Scratch starts on a cache line.
type Operands struct {
	Out, A, B, Scratch []float32
	Epilogue           Epilogue
}
