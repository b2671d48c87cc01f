//go:build !amd64 && !arm64

package conv

import (
	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/winograd"
)

func hasTransforms(level isa.Level) bool { return level != isa.Portable }

func (*transform) runVectors(level isa.Level, _ int, _ winograd.Direction, _, _ int) {
	panic("conv: no Winograd transforms for " + level.String()) // problem.suits keeps plans from here
}
