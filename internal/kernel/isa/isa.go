// Package isa names the instruction sets that kernels are written for, and finds those that this processor has.
package isa

import "golang.org/x/sys/cpu"

// Level is an instruction set. Each includes those before it.
type Level uint8

// The levels.
const (
	Portable Level = iota // plain Go, and on arm64 NEON
	AVX2                  // with FMA, BMI2 and F16C
	AVX512                // F, DQ, BW and VL
	Levels                // the number of levels
)

func (l Level) String() string { return [Levels]string{"portable", "avx2", "avx512"}[l] }

// Best is the highest level that this processor runs. GODEBUG=cpu.avx512f=off or cpu.avx2=off lowers it.
func Best() Level {
	switch x86 := &cpu.X86; {
	case !x86.HasAVX2 || !x86.HasFMA || !x86.HasBMI2: // every processor with these has F16C
		return Portable
	case !x86.HasAVX512F || !x86.HasAVX512DQ || !x86.HasAVX512BW || !x86.HasAVX512VL:
		return AVX2
	}
	return AVX512
}

// Supported lists the levels that this processor runs, from Portable to Best.
func Supported() []Level {
	return []Level{Portable, AVX2, AVX512}[:Best()+1]
}
