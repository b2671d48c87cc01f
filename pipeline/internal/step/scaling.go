package step

import (
	"slices"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/stages"
)

// ScalingEntries names the entries that hold the factors of a field's scaling. The host sets them when it opens the
// dataset, since they may be measured after the programs are compiled.
func ScalingEntries(scaling string) (scales, offsets string) {
	return "host/scales/" + scaling, "host/offsets/" + scaling
}

// scaled applies the scalings that the input pipeline has left to the device. A multiplication and an addition, each
// rounded to float32, give the same bits as the host would.
func (b *builder) scaled(x node, field stages.Field) node {
	b.g.Origin = program.Origin{Layer: "input"}
	for _, s := range field.Scalings {
		t := floats(s.Channels)
		if s.Channels == 1 {
			t = floats()
		}
		factor := func(name string, initial float32) node {
			return b.leaf(b.state.declare(name, Constant, program.Everywhere, t, slices.Repeat([]float32{initial}, s.Channels)...))
		}
		scales, offsets := ScalingEntries(s.Name)
		x = x.Mul(factor(scales, 1)).Add(factor(offsets, 0))
	}
	return x
}
