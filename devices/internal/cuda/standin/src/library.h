// What the stand-ins for cuBLASLt and cuDNN share. Their objects count among the context's, so leaks show.
#pragma once

#include <bit>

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

// A factor as a product sees it: tensor cores keep 10 bits of its mantissa.
inline float read_factor(CUdeviceptr base, long index, bool tf32) {
  const float value = *reach<float>(base + index * sizeof(float), 1, Access::kRead);
  return tf32 && value == value ? std::bit_cast<float>((std::bit_cast<unsigned>(value) + 0x1000) & ~0x1fffU) : value;
}

// Stores alpha·sum + beta·old, or with the setting wrong something else.
struct Writer {
  float alpha, beta, error = setting("wrong", 0);

  void operator()(CUdeviceptr base, long index, double sum) const {
    float& out = *reach<float>(base + index * sizeof(float), 1, Access::kWrite);
    out = alpha * sum + (beta == 0 ? 0 : beta * out) + error;
  }
};

// A library may leave anything in its workspace.
inline void use_workspace(CUdeviceptr workspace, size_t bytes) {
  std::fill_n(reach<char>(workspace, bytes, Access::kWrite), bytes, -1);
}

}  // namespace standin
