package vec

import (
	"math"

	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/tensor"
)

// Uniform sets dst[i] to key.Float32(start+i).
func (k *Kernels) Uniform(dst []float32, key random.Key, start int) {
	k.uniform(dst, uint64(key), start)
}

func uniformGo(dst []float32, key uint64, start int) {
	for i := range dst {
		dst[i] = random.Key(key).Float32(start + i)
	}
}

// RoundStochastically rounds x to Float16 or BFloat16 as program.Round does, but leaves the results as float32. On entry
// noise holds a uniform random number for each value, and the results overwrite it.
// Values beyond the type's finite range stay as they are.
func (k *Kernels) RoundStochastically(noise, x []float32, dtype tensor.DType) {
	if x = first(x, len(noise)); dtype == tensor.Float16 {
		k.roundStochastically(noise, x, 0x1p10, 0x1p-14, 65504)
	} else {
		k.roundStochastically(noise, x, 0x1p7, 0x1p-126, 0x1.fep127)
	}
}

// roundStochasticallyGo rounds to a type that has the given number of steps from each power of two to the next,
// down to its smallest normal number.
// Every operation in it is exact.
func roundStochasticallyGo(noise, x []float32, steps, smallest, largest float32) {
	const exponent = 0x7f800000
	for i, v := range x {
		if !(abs(v) <= largest) {
			noise[i] = v
			continue
		}
		power := max(math.Float32frombits(math.Float32bits(v)&exponent), smallest)
		count := abs(v) / power * steps
		whole := float32(int32(count))
		whole += zeroUnless(noise[i] < count-whole, 1)
		noise[i] = float32(math.Copysign(float64(whole/steps*power), float64(v)))
	}
}

// Step holds the numbers of one optimizer step that change from run to run.
type Step struct{ Rate, Scale, Decay float32 }

// Update applies op to the weights w and to the rule's slots, in one pass. It ignores slots that the rule lacks,
// which must still be as long as w.
//
// The moments of a weight whose gradient stays 0 decay into the denormals, on which many processors stall for a
// hundred cycles. So Update flushes them to 0.
func (k *Kernels) Update(op *program.Update, step Step, w, gradient, slot0, slot1 []float32) {
	k.update[op.Rule](w, first(gradient, len(w)), first(slot0, len(w)), first(slot1, len(w)),
		step.Rate, step.Scale, step.Decay, float32(op.Beta1), float32(1-op.Beta1), float32(1-op.Beta2), float32(op.Epsilon))
}

// updateFunc takes oneMinusBeta1 = 1-Beta1 and oneMinusBeta2 = 1-Beta2, since float32 would lose digits in those differences.
type updateFunc func(w, gradient, slot0, slot1 []float32, rate, scale, decay, beta1, oneMinusBeta1, oneMinusBeta2, epsilon float32)

var updateGo = [...]updateFunc{
	program.SGD: func(w, gradient, _, _ []float32, rate, scale, decay, _, _, _, _ float32) {
		for i, g := range gradient {
			w[i] = w[i] - decay*w[i] - rate*(g*scale)
		}
	},
	program.Momentum: func(w, gradient, v, _ []float32, rate, scale, decay, beta1, _, _, _ float32) {
		for i, g := range gradient {
			v[i] = flush(beta1*v[i] - rate*(g*scale))
			w[i] = w[i] - decay*w[i] + v[i]
		}
	},
	program.Nesterov: func(w, gradient, v, _ []float32, rate, scale, decay, beta1, _, _, _ float32) {
		for i, g := range gradient {
			descent := rate * (g * scale)
			v[i] = flush(beta1*v[i] - descent)
			w[i] = w[i] - decay*w[i] + (beta1*v[i] - descent)
		}
	},
	program.Adam: func(w, gradient, m, v []float32, rate, scale, decay, _, oneMinusBeta1, oneMinusBeta2, epsilon float32) {
		for i, g := range gradient {
			g *= scale
			m[i] = flush(m[i] + oneMinusBeta1*(g-m[i]))
			v[i] = flush(v[i] + oneMinusBeta2*(g*g-v[i]))
			w[i] = w[i] - decay*w[i] - rate*m[i]/(sqrt(v[i])+epsilon)
		}
	},
	program.RMSProp: func(w, gradient, v, _ []float32, rate, scale, decay, _, _, oneMinusBeta2, epsilon float32) {
		for i, g := range gradient {
			g *= scale
			v[i] = flush(v[i] + oneMinusBeta2*(g*g-v[i]))
			w[i] = w[i] - decay*w[i] - rate*g/sqrt(v[i]+epsilon)
		}
	},
}

func flush(v float32) float32 {
	const smallestNormal = 0x1p-126
	return zeroUnless(!(abs(v) < smallestNormal), v)
}
