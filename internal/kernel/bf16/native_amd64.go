package bf16

import (
	"golang.org/x/sys/cpu"

	"github.com/pipe/pipe/internal/kernel/isa"
)

// Native gives the routines that use VDPBF16PS, or nil if this processor lacks it.
func Native() *Routines {
	if isa.Best() < isa.AVX512 || !cpu.X86.HasAVX512BF16 {
		return nil
	}
	return &Routines{
		name:     "avx512",
		multiply: [...]multiplyFunc{multiply1AVX512, multiply2AVX512, multiply3AVX512, multiply4AVX512},
		copyRows: copyRowsAVX512, interleave: interleaveAVX512,
	}
}
