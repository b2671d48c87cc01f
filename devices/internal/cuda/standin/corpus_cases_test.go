package standin_test

import (
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/pipe/pipe/internal/tensor"
)

func corpus() []corpusKernel {
	return slices.Concat(
		arithmetic[int32](), arithmetic[uint32](), arithmetic[int64](), arithmetic[uint64](), arithmetic[int16](),
		integers(), floats(), approximations(), conversions(), cooperation())
}

func arithmetic[T int16 | int32 | uint32 | int64 | uint64]() []corpusKernel {
	return []corpusKernel{
		binary("a + b", func(a, b T) T { return a + b }),
		binary("a - b", func(a, b T) T { return a - b }),
		binary("a * b", func(a, b T) T { return a * b }),
		ternary("a * b + c", func(a, b, c T) T { return a*b + c }),
		binary("b > 0 ? a / b : 0", func(a, b T) T { return choose(b > 0, a/max(b, 1), 0) }),
		binary("b > 0 ? a % b : 0", func(a, b T) T { return choose(b > 0, a%max(b, 1), 0) }),
		unary("a / 7", func(a T) T { return a / 7 }),
		binary("min(a, b)", func(a, b T) T { return min(a, b) }),
		binary("max(a, b)", func(a, b T) T { return max(a, b) }),
		ternary("(a & b) | (~a ^ c)", func(a, b, c T) T { return a&b | (^a ^ c) }),
		binary("a << (b & 15)", func(a, b T) T { return a << (b & 15) }),
		binary("a >> (b & 15)", func(a, b T) T { return a >> (b & 15) }),
		test("a < b", func(a, b T) bool { return a < b }),
		test("a > b", func(a, b T) bool { return a > b }),
		test("a == b", func(a, b T) bool { return a == b }),
		unary("a", func(a T) float32 { return float32(a) }),
		unary("a", func(a T) float64 { return float64(a) }),
		unary("a", func(a T) int64 { return int64(a) }),
		unary("a", func(a T) uint8 { return uint8(a) }),
	}
}

func integers() []corpusKernel {
	return []corpusKernel{
		unary("-a", func(a int32) int32 { return -a }),
		unary("abs(a)", func(a int32) int32 { return max(a, -a) }),
		unary("a", func(a int8) int32 { return int32(a) }),
		unary("a + 1", func(a uint8) uint16 { return uint16(a) + 1 }),
		binary("int64(a) * b", func(a, b int32) int64 { return int64(a) * int64(b) }),
		binary("uint64(a) * b", func(a, b uint32) uint64 { return uint64(a) * uint64(b) }),
		binary("__umulhi(a, b)", func(a, b uint32) uint32 { high, _ := bits.Mul32(a, b); return high }),
		binary("__umul64hi(a, b)", func(a, b uint64) uint64 { high, _ := bits.Mul64(a, b); return high }),
		binary("int64(a + b) ^ 1", func(a, b int32) int64 { return int64(a+b) ^ 1 }),
		unary("a * a >> 20", func(a uint64) uint32 { return uint32(a * a >> 20) }),
		unary("a * a >> 5 & 0x7ff", func(a uint32) uint32 { return a * a >> 5 & 0x7ff }),
		unary("__popc(a)", func(a uint32) int32 { return int32(bits.OnesCount32(a)) }),
		unary("__clz(a)", func(a uint32) int32 { return int32(bits.LeadingZeros32(a)) }),
		unary("__ffs(a)", func(a uint32) int32 { return int32(bits.TrailingZeros32(a)+1) % 33 }),
		ternary("__funnelshift_l(a, b, c)", func(a, b, c uint32) uint32 { return b<<(c%32) | a>>(32-c%32) }),
		ternary("__funnelshift_r(a, b, c)", func(a, b, c uint32) uint32 { return a>>(c%32) | b<<(32-c%32) }),
		ternary("__byte_perm(a, b, c & 0x7777)", func(a, b, c uint32) (result uint32) {
			for n := range 4 {
				result |= uint32(uint8((uint64(b)<<32|uint64(a))>>(c>>(4*n)&7*8))) << (8 * n)
			}
			return result
		}),
		test("(a < b) & (a != 7)", func(a, b int32) bool { return a < b && a != 7 }),
		test("(a >= b) | (a == 7)", func(a, b uint32) bool { return a >= b || a == 7 }),
		test("(a <= b) ^ (a > 7)", func(a, b int32) bool { return (a <= b) != (a > 7) }),

		ternary("mad_wide(a, b, c)", func(a, b, c int32) int64 { return int64(a)*int64(b) + int64(c) }),
		ternary("mad_wide(a, b, c)", func(a, b, c uint32) uint64 { return uint64(a)*uint64(b) + uint64(c) }),
		binary("extract(a, b & 24, 8)", func(a, b int32) int32 { return int32(int8(a >> (b & 24))) }),
		binary("extract(a, b & 16, 16)", func(a, b uint32) uint32 { return uint32(uint16(a >> (b & 16))) }),
		binary("insert(a, b, 8, 16)", func(a, b uint32) uint32 { return b&0xff0000ff | a&0xffff<<8 }),
		binary("shift_left(a, b)", func(a, b uint64) uint64 { return a << uint32(b) }),
		binary("shift_right(a, b)", func(a, b uint64) uint64 { return a >> uint32(b) }),
	}
}

// fused rounds a·b + c once.
func fused(a, b, c float32, mode big.RoundingMode) float32 {
	rough := float64(a)*float64(b) + float64(c)
	if size := math.Abs(rough); !(size > 1e-30 && size < 1e30) {
		return float32(rough)
	}
	product := big.NewFloat(float64(a) * float64(b)) // which is exact
	sum, _ := new(big.Float).SetPrec(24).SetMode(mode).Add(product, big.NewFloat(float64(c))).Float32()
	return sum
}

func isNaN(x float32) bool { return math.IsNaN(float64(x)) }

func inFloat32(f func(float64) float64) func(float32) float32 {
	return func(a float32) float32 { return float32(f(float64(a))) }
}

func floats() []corpusKernel {
	tame := func(x float32) float32 { return choose(x > 1e-5 && x < 1e5, x, 1) }
	return []corpusKernel{
		binary("a + b", func(a, b float32) float32 { return a + b }),
		binary("a - b", func(a, b float32) float32 { return a - b }),
		binary("a * b", func(a, b float32) float32 { return a * b }),
		binary("a / b", func(a, b float32) float32 { return a / b }),
		binary("__fadd_rn(a, b)", func(a, b float32) float32 { return a + b }),
		binary("__fsub_rn(a, b)", func(a, b float32) float32 { return a - b }),
		binary("__fmul_rn(a, b)", func(a, b float32) float32 { return a * b }),
		binary("__dadd_rn(a, b)", func(a, b float64) float64 { return a + b }),
		ternary("fma(a, b, c)", math.FMA),
		ternary("fmaf(a, b, c)", func(a, b, c float32) float32 { return fused(a, b, c, big.ToNearestEven) }),
		binary("__fmaf_rd(tame(a), -tame(b), 0.3f)", func(a, b float32) float32 { return fused(tame(a), -tame(b), 0.3, big.ToNegativeInf) }),
		binary("__fmul_ru(tame(a), tame(b))", func(a, b float32) float32 { return fused(tame(a), tame(b), 0, big.ToPositiveInf) }),
		unary("__fadd_rz(-tame(a), 0.3f)", func(a float32) float32 { return fused(-tame(a), 1, 0.3, big.ToZero) }),
		unary("__frcp_rn(a)", func(a float32) float32 { return 1 / a }),
		unary("sqrtf(a)", inFloat32(math.Sqrt)),
		unary("-a", func(a float32) float32 { return -a }),
		unary("fabsf(a)", inFloat32(math.Abs)),
		unary("floorf(a)", inFloat32(math.Floor)),
		unary("ceilf(a)", inFloat32(math.Ceil)),
		unary("truncf(a)", inFloat32(math.Trunc)),
		unary("rintf(a)", inFloat32(math.RoundToEven)),
		unary("__saturatef(a)", func(a float32) float32 { return choose(a > 0, min(a, 1), 0) }),
		binary("fmaxf(a, b)", func(a, b float32) float32 { return choose(isNaN(a), b, choose(isNaN(b), a, max(a, b))) }),
		binary("fminf(a, b)", func(a, b float32) float32 { return choose(isNaN(a), b, choose(isNaN(b), a, min(a, b))) }),
		binary("copysign(a, b)", math.Copysign),
		test("a < b", func(a, b float32) bool { return a < b }),
		test("a <= b", func(a, b float32) bool { return a <= b }),
		test("a > b", func(a, b float32) bool { return a > b }),
		test("a >= b", func(a, b float64) bool { return a >= b }),
		test("a == b", func(a, b float32) bool { return a == b }),
		test("(a != b) & !(a > 1)", func(a, b float32) bool { return a != b && !(a > 1) }),
		test("(a < b) | (a > b)", func(a, b float32) bool { return a < b || a > b }),
		test("(a != a) | (b != b)", func(a, b float32) bool { return isNaN(a) || isNaN(b) }),

		binary("max_nan(a, b)", func(a, b float32) float32 { return max(a, b) }).from(80),
		binary("min_nan(a, b)", func(a, b float32) float32 { return min(a, b) }).from(80),
		binary("with_sign_of(a, b)", func(a, b float32) float32 { return float32(math.Copysign(float64(a), float64(b))) }),
		test("is_finite(a)", func(a, _ float32) bool { return math.Abs(float64(a)) <= math.MaxFloat32 }),
	}
}

func approximations() []corpusKernel {
	first := func(f func(float64) float64) func(a, b float64) float64 {
		return func(a, _ float64) float64 { return f(a) }
	}
	quotient := func(a, b float64) float64 { return a / b }
	wave := func(a, _ float64) float64 {
		return choose(math.Abs(a) <= 2*math.Pi, math.Exp2(-20.5), choose(math.Abs(a) <= 100*math.Pi, math.Exp2(-14.7), 1))
	}
	return []corpusKernel{
		approximate("exp2f(a)", first(math.Exp2), ulps(2)),
		approximate("__log2f(a)", first(math.Log2), func(_, exact float64) float64 { return max(math.Abs(exact), 1) * 0x1p-22 }),
		approximate("__sinf(a)", first(math.Sin), wave),
		approximate("__cosf(a)", first(math.Cos), wave),
		approximate("rsqrtf(a)", func(a, _ float64) float64 { return 1 / math.Sqrt(a) }, relative(-22.9)),
		approximate("__fdividef(a, b)", func(a, b float64) float64 { return choose(math.Abs(b) > 0x1p126, a*math.Copysign(0, b), a/b) }, ulps(2)),
		approximate("quick_div(a, b)", quotient, ulps(2)),
		approximate("quick_rcp(a)", func(a, _ float64) float64 { return 1 / a }, ulps(1)),
		approximate("quick_sqrt(a)", first(math.Sqrt), relative(-23)),
	}
}

// saturated converts as PTX does.
func saturated[T int32 | uint32 | int64](x float64, low, high, ofNaN T) T {
	switch {
	case math.IsNaN(x):
		return ofNaN
	case x <= float64(low):
		return low
	case x >= float64(high):
		return high
	}
	return T(x)
}

func conversions() []corpusKernel {
	toInt := func(round func(float64) float64) func(float32) int32 {
		return func(a float32) int32 { return saturated[int32](round(float64(a)), math.MinInt32, math.MaxInt32, 0) }
	}
	return []corpusKernel{
		unary("__float2int_rz(a)", toInt(math.Trunc)),
		unary("__float2int_rn(a)", toInt(math.RoundToEven)),
		unary("__float2int_rd(a)", toInt(math.Floor)),
		unary("__float2uint_rz(a)", func(a float32) uint32 { return saturated[uint32](float64(a), 0, math.MaxUint32, 0) }),
		unary("__float2ll_rz(a)", func(a float32) int64 {
			return saturated[int64](float64(a), math.MinInt64, math.MaxInt64, math.MinInt64)
		}),
		unary("a", func(a float32) float64 { return float64(a) }),
		unary("a", func(a float64) float32 { return float32(a) }),
		unary("__double2hiint(a * 3)", func(a float64) uint32 { return uint32(math.Float64bits(a*3) >> 32) }),
		binary("__hiloint2double(a, b)", func(a, b uint32) float64 { return math.Float64frombits(uint64(a)<<32 | uint64(b)) }),
		unary("__half2float(__ushort_as_half(a))", tensor.FromFloat16),
		unary("__high2float(from_bits<__half2>(a))", func(a uint32) float32 { return tensor.FromFloat16(uint16(a >> 16)) }),
		unary("__low2float(from_bits<__nv_bfloat162>(a))", func(a uint32) float32 { return tensor.FromBFloat16(uint16(a)) }),
		unary("__half_as_ushort(__float2half_rn(a))", float16),
		unary("__bfloat16_as_ushort(__float2bfloat16_rn(a))", bfloat16),
		binary("to_bits(__floats2half2_rn(a, b))", func(a, b float32) uint32 { return float16(a) | float16(b)<<16 }),
		binary("to_bits(__floats2bfloat162_rn(a, b))", func(a, b float32) uint32 { return bfloat16(a) | bfloat16(b)<<16 }),
	}
}

// cooperation has the kernels that use memory, branches, calls, and other threads' values.
func cooperation() []corpusKernel {
	const warp = 32
	type arrays = [3][]uint32
	sum := func(values []uint32) (total uint32) {
		for _, value := range values {
			total += value
		}
		return total
	}
	ballot := func(in arrays, i int) (votes uint32) {
		for lane, a := range in[0][i/warp*warp:][:warp] {
			votes |= a & 1 << lane
		}
		return votes
	}
	return slices.Concat(moves[uint8](), moves[uint16](), moves[uint32](), []corpusKernel{
		across("__shfl_xor_sync(~0u, a, 5)", func(in arrays, i int) uint32 { return in[0][i^5] }),
		across("__shfl_up_sync(~0u, a, 3, 8)", func(in arrays, i int) uint32 { return in[0][choose(i%8 < 3, i, i-3)] }),
		across("__shfl_down_sync(~0u, a, 3, 16)", func(in arrays, i int) uint32 { return in[0][choose(i%16 > 12, i, i+3)] }),
		across("__shfl_sync(~0u, a, b, 8)", func(in arrays, i int) uint32 { return in[0][i/8*8+int(in[1][i]%8)] }),
		across("__ballot_sync(~0u, a & 1)", ballot),
		across("__any_sync(~0u, a & 1)", func(in arrays, i int) uint32 { return min(ballot(in, i), 1) }),
		across("__all_sync(~0u, b & 1)", func(in arrays, i int) uint32 {
			return 1 - min(^ballot(arrays{in[1]}, i), 1)
		}),
		across("block_sum(a)", func(in arrays, i int) uint32 { return sum(in[0][i/corpusThreads*corpusThreads:][:corpusThreads]) }),
		across("__shfl_xor_sync(~0u, collatz(a % 1000 + 1), 1)", func(in arrays, i int) (steps uint32) {
			for n := in[0][i^1]%1000 + 1; n != 1; steps++ {
				n = choose(n%2 == 0, n/2, 3*n+1)
			}
			return steps
		}),
		ternary("pick_square(a, b, c)", func(a, b, c uint32) uint32 { return (a + c%8) * (a + c%8) * choose(b%2 == 0, 1, b) }),
	})
}

// moves has a kernel for each width of access, up to 16 bytes.
func moves[T uint8 | uint16 | uint32]() (kernels []corpusKernel) {
	for _, width := range []string{"1", "2", "4"} {
		for _, load := range []string{"plain", "read_only"} {
			kernels = append(kernels, across("reverse_block<"+width+", "+load+">(as, results)", func(in [3][]T, i int) T {
				return in[0][i^(corpusThreads-1)]
			}))
		}
	}
	return kernels
}
