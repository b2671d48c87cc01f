//go:build !amd64

package gemm

import "github.com/pipe/pipe/internal/kernel/isa"

// Run computes the product.
func (p *Product) Run(isa.Level) { p.runPortable() }

func (*Matrix) packVectors(isa.Level, []float32, int) (rows, cols int) { return 0, 0 }
