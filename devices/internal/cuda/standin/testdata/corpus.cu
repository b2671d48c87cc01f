// What the corpus's expressions use. The test adds a line of KERNEL for each of them.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

using int8 = signed char;
using uint8 = unsigned char;
using int16 = short;
using uint16 = unsigned short;
using int32 = int;
using uint32 = unsigned;
using int64 = long long;
using uint64 = unsigned long long;
using float32 = float;
using float64 = double;

constexpr int kThreads = 128;

struct Addresses {
  void* at[4];
};

#define KERNEL(name, In, Out, ...)                                                                           \
  extern "C" __global__ void name(Addresses p) {                                                             \
    const int i = blockIdx.x * blockDim.x + threadIdx.x;                                                     \
    const In* as = static_cast<In*>(p.at[0]);                                                                \
    Out* results = static_cast<Out*>(p.at[3]);                                                               \
    [[maybe_unused]] const In a = as[i], b = static_cast<In*>(p.at[1])[i], c = static_cast<In*>(p.at[2])[i]; \
    results[i] = (__VA_ARGS__);                                                                              \
  }

inline __device__ float tame(float x) { return x > 1e-5f && x < 1e5f ? x : 1; }

template <typename T>
__device__ T from_bits(uint32 bits) {
  return reinterpret_cast<T&>(bits);
}

template <typename T>
__device__ uint32 to_bits(T pair) {
  return reinterpret_cast<uint32&>(pair);
}

__device__ uint32 block_sum(uint32 value) {
  __shared__ uint32 sums[kThreads];
  sums[threadIdx.x] = value;
#pragma unroll 1
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  __syncthreads();
  return sums[0];
}

// The lanes of a warp leave this loop at different times.
__device__ uint32 collatz(uint32 n) {
  uint32 steps = 0;
  for (; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
  return steps;
}

// A call that only some lanes make, with a generic pointer to the caller's local memory.
__device__ __noinline__ uint32 scale(const uint32* value, uint32 by) { return *value * by; }

__device__ uint32 pick_square(uint32 first, uint32 factor, uint32 choice) {
  uint32 squares[8];
  for (int n = 0; n < 8; n++) squares[n] = (first + n) * (first + n);
  return factor % 2 ? scale(&squares[choice % 8], factor) : squares[choice % 8];
}

template <typename T, int kCount>
struct alignas(sizeof(T) * kCount) Vector {
  T at[kCount];
};

enum Load { plain, read_only };

// NVRTC 12.1 uses ld.global.nc only through __ldg, which takes only the built-in vectors.
template <int kBytes>
struct Builtin;
template <>
struct Builtin<1> {
  using Type = uint8;
};
template <>
struct Builtin<2> {
  using Type = uint16;
};
template <>
struct Builtin<4> {
  using Type = uint32;
};
template <>
struct Builtin<8> {
  using Type = uint2;
};
template <>
struct Builtin<16> {
  using Type = uint4;
};

// Reverses the block's values, kCount at a time: into shared memory, and out of it into the results.
template <int kCount, Load kLoad, typename T>
__device__ T reverse_block(const T* values, T* results) {
  using Moved = Vector<T, kCount>;
  using Word = typename Builtin<sizeof(Moved)>::Type;
  constexpr int kMovers = kThreads / kCount;
  __shared__ Moved staged[kMovers];
  const int own = blockIdx.x * kMovers + threadIdx.x;
  if (threadIdx.x < kMovers) {
    const Word* from = reinterpret_cast<const Word*>(values) + own;
    const Word word = kLoad == read_only ? __ldg(from) : *from;
    Moved reversed;
    for (int n = 0; n < kCount; n++) reversed.at[n] = reinterpret_cast<const Moved&>(word).at[kCount - 1 - n];
    staged[threadIdx.x] = reversed;
  }
  __syncthreads();
  if (threadIdx.x < kMovers) reinterpret_cast<Moved*>(results)[own] = staged[kMovers - 1 - threadIdx.x];
  __syncthreads();
  return results[blockIdx.x * kThreads + threadIdx.x];
}

// No C++ makes NVRTC write the instructions below, or not with all their operands, so the order of those operands is
// from the PTX ISA alone.
#define INSTRUCTION(Result, constraint, signature, text, ...) \
  inline __device__ Result signature {                        \
    Result result;                                            \
    asm(text : constraint(result) : __VA_ARGS__);             \
    return result;                                            \
  }

INSTRUCTION(int64, "=l", mad_wide(int32 a, int32 b, int64 c), "mad.wide.s32 %0, %1, %2, %3;", "r"(a), "r"(b), "l"(c))
INSTRUCTION(uint64, "=l", mad_wide(uint32 a, uint32 b, uint64 c), "mad.wide.u32 %0, %1, %2, %3;", "r"(a), "r"(b),
            "l"(c))
INSTRUCTION(int32, "=r", extract(int32 a, int at, int bits), "bfe.s32 %0, %1, %2, %3;", "r"(a), "r"(at), "r"(bits))
INSTRUCTION(uint32, "=r", extract(uint32 a, int at, int bits), "bfe.u32 %0, %1, %2, %3;", "r"(a), "r"(at), "r"(bits))
INSTRUCTION(uint32, "=r", insert(uint32 field, uint32 into, int at, int bits), "bfi.b32 %0, %1, %2, %3, %4;",
            "r"(field), "r"(into), "r"(at), "r"(bits))
INSTRUCTION(uint64, "=l", shift_left(uint64 a, uint32 n), "shl.b64 %0, %1, %2;", "l"(a), "r"(n))
INSTRUCTION(uint64, "=l", shift_right(uint64 a, uint32 n), "shr.u64 %0, %1, %2;", "l"(a), "r"(n))
INSTRUCTION(float, "=f", max_nan(float a, float b), "max.NaN.f32 %0, %1, %2;", "f"(a), "f"(b))
INSTRUCTION(float, "=f", min_nan(float a, float b), "min.NaN.f32 %0, %1, %2;", "f"(a), "f"(b))
INSTRUCTION(float, "=f", with_sign_of(float a, float sign), "copysign.f32 %0, %1, %2;", "f"(sign), "f"(a))
INSTRUCTION(int, "=r", is_finite(float a), "{.reg .pred p; testp.finite.f32 p, %1; selp.b32 %0, 1, 0, p;}", "f"(a))
INSTRUCTION(float, "=f", quick_div(float a, float b), "div.full.f32 %0, %1, %2;", "f"(a), "f"(b))
INSTRUCTION(float, "=f", quick_rcp(float a), "rcp.approx.f32 %0, %1;", "f"(a))
INSTRUCTION(float, "=f", quick_sqrt(float a), "sqrt.approx.f32 %0, %1;", "f"(a))
