// The parts of CUDA C++ that the kernels use, for a host compiler.
#pragma once

#include <math.h>

#include <bit>

#include "grid.h"

#define __device__
#define __noinline__ __attribute__((noinline))
#define __shared__ static  // one block runs at a time
#define threadIdx standin::thread_index
#define blockIdx standin::block_index
#define gridDim standin::grid_size

// A module finds a kernel by this name.
#define KERNEL(name, Params) extern "C" void standin_kernel_##name(const Params& p)

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<uint64_t>(a) * b >> 32; }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float from_float16(unsigned short bits) { return std::bit_cast<_Float16>(bits); }
inline unsigned short to_float16(float value) { return std::bit_cast<unsigned short>(static_cast<_Float16>(value)); }

inline void __syncthreads() { standin::sync_block(); }

// The kernels only ever name the whole warp.
template <typename T>
T __shfl_xor_sync(unsigned, T value, int bits) {
  return std::bit_cast<T>(standin::share_in_warp(std::bit_cast<uint32_t>(value))[threadIdx.x % 32 ^ bits]);
}

inline unsigned __ballot_sync(unsigned, bool vote) {
  const uint32_t* votes = standin::share_in_warp(vote);
  unsigned ballot = 0;
  for (int lane = 0; lane < 32; lane++) ballot |= votes[lane] << lane;
  return ballot;
}
