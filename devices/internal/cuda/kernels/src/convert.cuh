// Loads and stores of every element type, with the rounding and clamping of tensor.Convert.
#pragma once

#include "common.cuh"

template <typename T>
__device__ inline void saturate(T& out, float value, long long low, long long high) {
  if (value >= static_cast<float>(high)) {
    out = static_cast<T>(high);
  } else if (value <= static_cast<float>(low)) {
    out = static_cast<T>(low);
  } else {
    out = value == value ? static_cast<T>(value) : 0;
  }
}

// Out of line, to keep the rare types out of the kernels' inner loops.
static __device__ __noinline__ float load_as(DType type, Bytes data, int i) {
  switch (type) {
    case DType::kBool:
    case DType::kUint8: return data[i];
    case DType::kUint16: return element<unsigned short>(data, i);
    case DType::kUint32: return element<unsigned>(data, i);
    case DType::kInt8: return element<signed char>(data, i);
    case DType::kInt16: return element<short>(data, i);
    case DType::kInt32: return element<int>(data, i);
    case DType::kInt64: return element<long long>(data, i);
    case DType::kFloat64: return element<double>(data, i);
    default: return get({data, type}, i);
  }
}

static __device__ __noinline__ void store_as(DType type, Bytes data, int i, float value) {
  constexpr long long kLargest = 0x7fffffffffffffff;
  switch (type) {
    case DType::kBool: data[i] = value != 0; break;
    case DType::kUint8: saturate(data[i], value, 0, 0xff); break;
    case DType::kUint16: saturate(element<unsigned short>(data, i), value, 0, 0xffff); break;
    case DType::kUint32: saturate(element<unsigned>(data, i), value, 0, 0xffffffff); break;
    case DType::kInt8: saturate(element<signed char>(data, i), value, -0x80, 0x7f); break;
    case DType::kInt16: saturate(element<short>(data, i), value, -0x8000, 0x7fff); break;
    case DType::kInt32: saturate(element<int>(data, i), value, -0x80000000LL, 0x7fffffff); break;
    case DType::kInt64: saturate(element<long long>(data, i), value, -kLargest - 1, kLargest); break;
    case DType::kFloat64: element<double>(data, i) = value; break;
    default: set({data, type}, i, value);
  }
}

__device__ inline void store(DType type, Bytes data, int i, float value) {
  if (type == DType::kFloat32) {
    element<float>(data, i) = value;
  } else {
    store_as(type, data, i, value);
  }
}
