// What the product kernels share: loads, stores and indexing.
#pragma once

using Bytes = unsigned char*;

#include "params.cuh"

#define KERNEL(name, Params) \
  extern "C" __global__ void __launch_bounds__(kThreads, 2) name(const __grid_constant__ Params p)

__device__ inline float from_float16(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__device__ inline unsigned short to_float16(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// Four neighbours that move in one instruction.
template <typename T>
struct alignas(4 * sizeof(T)) Four {
  T at[4];
};

template <typename T>
__device__ inline T& element(Bytes data, int i) {
  return reinterpret_cast<T*>(data)[i];
}

__device__ inline bool is_half(DType type) { return type != DType::kFloat32; }

// The value of the bits of a float of any width.
__device__ inline float widen(DType type, unsigned bits) {
  return type == DType::kFloat16 ? from_float16(bits) : __uint_as_float(bits << (type == DType::kBfloat16 ? 16 : 0));
}

// Rounds to the nearest, ties to even.
__device__ inline unsigned short to_half(DType type, float value) {
  if (type == DType::kFloat16) return to_float16(value);
  const unsigned bits = __float_as_uint(value);
  return value != value ? (bits >> 16) | 0x40 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

// All threads take the same side of these branches.
__device__ inline float get(const Tensor& t, int i) {
  return is_half(t.type) ? widen(t.type, element<unsigned short>(t.data, i)) : element<float>(t.data, i);
}

__device__ inline void set(const Tensor& t, int i, float value) {
  if (is_half(t.type)) {
    element<unsigned short>(t.data, i) = to_half(t.type, value);
  } else {
    element<float>(t.data, i) = value;
  }
}

struct Division {
  int quotient, remainder;
};

__device__ inline Division divide(int n, const Divisor& by) {
  const int quotient = (__umulhi(n, by.multiplier) + n) >> by.shift;
  return {quotient, n - quotient * by.value};
}

__device__ inline bool within(int i, int length) { return static_cast<unsigned>(i) < static_cast<unsigned>(length); }

struct Position {
  int n, z, y, x, c;
};

__device__ inline Position locate_pixel(int pixel, const Image& image) {
  const auto [row, x] = divide(pixel, image.width);
  const auto [plane, y] = divide(row, image.height);
  const auto [n, z] = divide(plane, image.depth);
  return {n, z, y, x, 0};
}

__device__ inline int offset(const Image& image, const Position& at) {
  const int plane = at.n * image.depth.value + at.z;
  return ((plane * image.height.value + at.y) * image.width.value + at.x) * image.channels.value + at.c;
}
