// How any part of the stand-in fails.
#pragma once

#include <cuda.h>

#include <string>

namespace standin {

// Thrown by a call that fails, and with a finding by work that faults.
struct Failure {
  CUresult status;
  std::string finding{};
};

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) throw Failure{otherwise};
}

}  // namespace standin
