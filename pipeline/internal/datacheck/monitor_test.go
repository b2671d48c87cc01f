package datacheck

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/tensor"
	"github.com/pipe/pipe/stages"
)

func TestFirstNonFiniteAgreesWithAPlainSearch(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	odd := []float32{float32(math.NaN()), float32(math.Inf(1)), float32(math.Inf(-1)), math.MaxFloat32, math.MaxFloat32}
	for range 200 {
		values := make([]float32, 1+r.IntN(1<<r.IntN(17)))
		for range r.IntN(4) {
			values[r.IntN(len(values))] = odd[r.IntN(len(odd))]
		}
		want := slices.IndexFunc(values, func(v float32) bool { return math.IsNaN(float64(v)) || math.IsInf(float64(v), 0) })
		for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
			field := stages.Field{Type: tensor.Type{DType: dtype}}
			if got := new(watch).firstNonFinite(field, tensor.Of(values, len(values)).As(dtype).Data); got != want {
				t.Fatalf("among %d values of %v it finds %d, want %d", len(values), dtype, got, want)
			}
		}
	}
}

func TestManyClassesOfFewSamplesAreUnseenByChance(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	draw := func() map[int]int {
		counts := map[int]int{}
		for range 64 {
			counts[r.IntN(1000)]++
		}
		return counts
	}
	if unseen := unseenClasses(draw(), draw(), nil); unseen != nil {
		t.Errorf("%v count as unseen", unseen)
	}
}
