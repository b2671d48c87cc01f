package vec

import (
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
)

// raggedLen is long enough to reach every loop of every level, and each way of ending one.
const raggedLen = 150

func TestUpdateMatchesPlainGoAtEveryLength(t *testing.T) {
	data, plain, step := optest.Data{Key: random.Seed(6)}, portable(), Step{Rate: 0.1, Scale: 0.5, Decay: 0.01}
	gradient := data.Signed(raggedLen).Float32s()
	start := slices.Concat(data.Signed(2*raggedLen).Float32s(), data.Uniform(0.1, 1, raggedLen).Float32s())
	// after gives the weights and both slots, end to end, once the first n of each are updated.
	after := func(k *Kernels, rule program.Update, n int) []float32 {
		state := slices.Clone(start)
		slot0, slot1 := state[raggedLen:], state[2*raggedLen:]
		if rule.Rule == program.RMSProp { // its one slot is a mean of squares
			slot0 = slot1
		}
		k.Update(&rule, step, state[:n], gradient, slot0, slot1)
		return state
	}
	eachLevel(t, func(t *testing.T, k *Kernels) {
		for rule := program.SGD; rule <= program.RMSProp; rule++ {
			op := program.Update{Rule: rule, Beta1: 0.9, Beta2: 0.8, Epsilon: 1e-3}
			all := after(k, op, raggedLen)
			for i, want := range after(&plain, op, raggedLen) {
				if ulps(all[i], want, 1) > 2 {
					t.Fatalf("%v: element %d is %v, want %v", op, i, all[i], want)
				}
			}
			for n := range raggedLen {
				want := slices.Clone(start)
				for at := 0; at < len(want); at += raggedLen {
					copy(want[at:at+n], all[at:])
				}
				if !sameFloats(after(k, op, n), want) {
					t.Fatalf("%v differs on the first %d elements", op, n)
				}
			}
		}
	})
}

func TestExpRowsMatchesPlainGoAtEveryWidth(t *testing.T) {
	data, plain, shifts := optest.Data{Key: random.Seed(7)}, portable(), []float32{0, 3, -0.5}
	eachLevel(t, func(t *testing.T, k *Kernels) {
		for width := 1; width < raggedLen; width++ {
			got := data.Uniform(-70, 0, len(shifts)*width+1).Float32s() // the last is beyond the rows
			got[width/2], got[width+width/3] = float32(math.Inf(-1)), float32(math.NaN())
			want, gotSums, wantSums := slices.Clone(got), make([]float32, len(shifts)), make([]float32, len(shifts))
			k.ExpRows(got, shifts, gotSums, width)
			plain.ExpRows(want, shifts, wantSums, width)
			got, want = append(got, gotSums...), append(want, wantSums...)
			for i := range want {
				if ulps(got[i], want[i], 0) > 4 {
					t.Fatalf("width %d: element %d of the rows and then their sums is %v, want %v", width, i, got[i], want[i])
				}
			}
		}
	})
}
