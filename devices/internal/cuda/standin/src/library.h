// What the stand-ins for cuBLASLt and cuDNN share. Their objects count among the context's, so leaks show.
#pragma once

#include <bit>
#include <cmath>
#include <optional>

#include "call.h"
#include "memory.h"
#include "report.h"

namespace standin {

// Runs the body of a library's function. A body that refuses its arguments gives bad_value.
template <typename Status>
Status library_call(const char* function, Status bad_value, Status failed, const std::function<void()>& body) {
  bool refused = false;
  const CUresult result = call(function, Needs::kNothing, [&] {
    require(current && current->users > 0, CUDA_ERROR_INVALID_CONTEXT);
    refused = true;
    body();
    refused = false;
  });
  return result == CUDA_SUCCESS ? Status{} : refused ? bad_value : failed;
}

template <typename T>
void destroy(T* object, const std::string& kind) {
  disown(object, kind);
  delete object;
}

enum class Type { kFloat, kHalf, kBfloat };

// Elements in device memory.
struct Array {
  Type type = Type::kFloat;
  CUdeviceptr address = 0;

  size_t element_bytes() const { return type == Type::kFloat ? 4 : 2; }

  template <typename T>
  T& at(long index, Access access) const {
    return *reach<T>(address + index * sizeof(T), 1, access);
  }

  // Tensor cores keep 10 bits of a float's mantissa.
  double get(long index, bool tensor_cores = false) const {
    if (type == Type::kHalf) return at<_Float16>(index, Access::kRead);
    if (type == Type::kBfloat) return std::bit_cast<float>(uint32_t{at<uint16_t>(index, Access::kRead)} << 16);
    const float value = at<float>(index, Access::kRead);
    return tensor_cores ? rounded(value, 13) : value;
  }

  void set(long index, float value) const {
    if (type == Type::kHalf) {
      at<_Float16>(index, Access::kWrite) = static_cast<_Float16>(value);
    } else if (type == Type::kBfloat) {
      at<uint16_t>(index, Access::kWrite) = std::bit_cast<uint32_t>(rounded(value, 16)) >> 16;
    } else {
      at<float>(index, Access::kWrite) = value;
    }
  }

  // Drops bits of the mantissa, to the nearest and ties to even.
  static float rounded(float value, int dropped) {
    if (std::isnan(value)) return NAN;
    const auto bits = std::bit_cast<uint32_t>(value);
    return std::bit_cast<float>((bits + (1 << (dropped - 1)) - 1 + ((bits >> dropped) & 1)) >> dropped << dropped);
  }
};

// Stores relu(alpha·sum + beta·old + bias), in which the bias and the ReLU are optional. Settings can spoil it.
struct Writer {
  float alpha = 1, beta = 0;
  std::optional<Array> bias{};
  bool relu = false, keeps_nan = true;
  const bool wrong = setting("wrong", 0), wrong_bias = setting("wrong_bias", 0), lose_nan = setting("lose_nan", 0);

  bool fused() const { return bias || relu; }

  void operator()(const Array& out, long index, long channel, double sum) const {
    double value = alpha * sum + (beta == 0 ? 0 : beta * out.get(index));
    if (bias) value += bias->get(wrong_bias ? 0 : channel);
    if (relu && (value < 0 || (std::isnan(value) && (lose_nan || !keeps_nan)))) value = 0;
    out.set(index, value + wrong);
  }
};

// A library may leave anything in its workspace.
inline void use_workspace(CUdeviceptr workspace, size_t bytes) {
  if (bytes && !sampling()) std::fill_n(reach<char>(workspace, bytes, Access::kWrite), bytes, -1);
}

}  // namespace standin
