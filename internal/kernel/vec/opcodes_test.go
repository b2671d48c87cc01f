package vec

import (
	"math"
	"slices"
	"testing"

	"github.com/pipe/pipe/internal/kernel/isa"
	"github.com/pipe/pipe/internal/kernel/optest"
	"github.com/pipe/pipe/internal/program"
	"github.com/pipe/pipe/internal/random"
	"github.com/pipe/pipe/internal/reference"
)

func eachLevel(t *testing.T, test func(*testing.T, *Kernels)) {
	for _, level := range isa.Supported() {
		t.Run(level.String(), func(t *testing.T) { test(t, For(level)) })
	}
}

func (k *Kernels) apply(code program.Opcode, dst []float32, args [3][]float32) {
	switch code.Arity() {
	case 1:
		k.Unary[code](dst, args[0])
	case 2:
		k.Binary[code](dst, args[0], args[1])
	default:
		k.Where(dst, args[0], args[1], args[2])
	}
}

// arguments gives every pair of special values, then floats of every size, then ranges where functions are lively.
func arguments() (args [3][]float32) {
	const n = 20000
	special := append(optest.Special(), 1e-45, -1e-45, 1e-39, math.MaxFloat32, -math.MaxFloat32, 1<<23+1, -1<<23-1, -2.5, 88.72, 88.73, -103.9, -104)
	for i := range len(special) * len(special) {
		args[0], args[1], args[2] = append(args[0], special[i/len(special)]), append(args[1], special[i%len(special)]), append(args[2], 5)
	}
	data := optest.Data{Key: random.Seed(1)}
	for i := range args {
		for j := range n {
			args[i] = append(args[i], math.Float32frombits(uint32(data.Key.With(-i).Uint64(j))))
		}
		for _, size := range [][3]float32{{1, 20, 1}, {1.6, 200, 1}, {4, 60, 1}, {12, 3, 1}, {110, 19, 1}, {1e5, 7, 1}} {
			args[i] = append(args[i], data.Uniform(-size[i], size[i], n).Float32s()...)
		}
		args[i] = append(args[i], data.Whole(-9, 9, 1000).Float32s()...)
	}
	return args
}

// ulps is the distance from want in units of its last place, or of floor's if that is larger.
func ulps(got, want, floor float32) float64 {
	switch g, w := float64(got), float64(want); {
	case math.Float32bits(got) == math.Float32bits(want), math.IsNaN(g) && math.IsNaN(w):
		return 0
	case math.IsNaN(g-w) || math.IsInf(g-w, 0) || math.Signbit(g) != math.Signbit(w) && floor == 0:
		return math.Inf(1)
	default:
		_, exponent := math.Frexp(max(math.Abs(w), float64(floor), 0x1p-126))
		return math.Abs(g-w) / math.Ldexp(1, exponent-24)
	}
}

// accuracy gives the allowed error of an opcode, and the size of the terms whose difference it is.
func accuracy(code program.Opcode, a float32) (limit float64, floor float32) {
	switch code {
	case program.Digamma:
		return 4, 2 + float32(math.Log1p(float64(abs(a))))
	case program.GELU, program.GELUSlope, program.SiLU, program.SiLUSlope:
		return 4, 0.5
	case program.Lgamma:
		return 6, zeroUnless(a < -0.5, 2+abs(a))
	case program.Exp, program.Log, program.Cos, program.Tanh, program.Sigmoid, program.Softplus, program.Erf, program.Pow:
		return 4, 0
	}
	return 0, 0
}

func TestOpcodesMatchTheReference(t *testing.T) {
	args := arguments()
	got := make([]float32, len(args[0]))
	eachLevel(t, func(t *testing.T, k *Kernels) {
		for code := program.Neg; code < program.Opcodes; code++ {
			k.apply(code, got, args)
			worst, at := 0.0, 0
			for i := range got {
				_, floor := accuracy(code, args[0][i])
				if e := ulps(got[i], reference.Eval(code, args[0][i], args[1][i], args[2][i]), floor); e > worst {
					worst, at = e, i
				}
			}
			a, b := args[0][at], args[1][at]
			if limit, _ := accuracy(code, a); worst > limit {
				t.Errorf("%v(%v, %v) = %v, which is %.3g ulp from %v", code, a, b, got[at], worst, reference.Eval(code, a, b, args[2][at]))
			} else if worst > 0 {
				t.Logf("%v: %.3g ulp at %v", code, worst, a)
			}
		}
	})
}

func sameFloats(a, b []float32) bool {
	return slices.EqualFunc(a, b, func(a, b float32) bool { return ulps(a, b, 0) == 0 })
}

func TestOpcodesIgnorePositionAndKeepToDst(t *testing.T) {
	const n = 150
	data := optest.Data{Key: random.Seed(2)}
	eachLevel(t, func(t *testing.T, k *Kernels) {
		for code := program.Neg; code < program.Opcodes; code++ {
			for scalars := range 1 << code.Arity() {
				var full [3][]float32
				for i := range full {
					if full[i] = data.Uniform(-1, 5, n).Float32s(); scalars>>i&1 == 1 {
						fillGo(full[i], full[i][0])
					}
				}
				all := make([]float32, n)
				k.apply(code, all, full)
				for from := range n {
					to := from + from*37%(n-from+1)
					var args [3][]float32
					for i := range args {
						if args[i] = full[i][from:to]; scalars>>i&1 == 1 {
							args[i] = full[i][:1]
						}
					}
					got, want := make([]float32, n), make([]float32, n)
					copy(want[from:to], all[from:])
					if k.apply(code, got[from:to], args); !sameFloats(got, want) {
						t.Fatalf("%v with scalars %03b differs on elements %d to %d", code, scalars, from, to)
					}
				}
			}
		}
	})
}

func BenchmarkOpcodes(b *testing.B) {
	data := optest.Data{Key: random.Seed(3)}
	dst, x := data.Signed(1024).Float32s(), data.Uniform(0.1, 4, 1024).Float32s()
	for _, level := range isa.Supported() {
		for code := program.Neg; code < program.Opcodes; code++ {
			b.Run(level.String()+"/"+code.String(), func(b *testing.B) {
				for b.Loop() {
					For(level).apply(code, dst, [3][]float32{x, x, x})
				}
			})
		}
	}
}
