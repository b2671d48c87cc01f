package conv

import (
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/winograd"
)

func hasTransforms(level isa.Level) bool { return level != isa.Portable }

func (t *transform) runVectors(level isa.Level, form int, d winograd.Direction, from, to int) {
	if level == isa.AVX512 {
		transformAVX512(winograd.Routine(form, d), t, from, to)
	} else {
		transformAVX2(winograd.Routine(form, d), t, from, to)
	}
}
