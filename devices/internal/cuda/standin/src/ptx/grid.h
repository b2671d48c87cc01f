// Runs a kernel, one block at a time.
#pragma once

#include "module.h"

namespace standin::ptx {

using Dim3 = std::array<unsigned, 3>;

struct Launch {
  std::shared_ptr<const Module> module;
  const Function* kernel;
  Dim3 grid;
  unsigned threads;
  std::string params;
};

struct Counts {
  long instructions = 0;        // summed over threads, including those that a predicate turns off
  long loaded = 0, stored = 0;  // bytes of global memory
  long distinct = 0;            // the different bytes loaded, plus the different bytes stored
};

// Throws a Failure at the first fault. Only one thread may run kernels.
//
// With a sample of N, about one block in N runs, global memory is neither read nor changed, and the counts are scaled
// up.
Counts run(const Launch& launch, long sample);

}  // namespace standin::ptx
