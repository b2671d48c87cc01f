//go:build !amd64

package resample

// Plans for the portable level have no blocks.

func (*Blend) runBlocks(_, _ []float32) {}
func (*Pick) runBlocks(_, _ []byte)     {}
