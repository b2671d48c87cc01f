//go:build !amd64

package resample

import "github.com/pipe/pipe/internal/kernel/isa"

// The portable level leaves no work to these.

func (*Blend) runBlocks(_, _ []float32)                                      {}
func (*Pick) runBlocks(_, _ []byte)                                          {}
func filterFloats(_, _ []float32, _, _ int, _ []Support, _ []float32, _ int) {}
func filterBytes(_, _ []uint8, _, _ int, _ []Support, _ []int32, _ int)      {}
func weighBytes(_ isa.Level, _, _ []uint8, _ int, _ []int32) int             { return 0 }
