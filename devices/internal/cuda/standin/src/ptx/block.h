// What the warps of the running block share.
#pragma once

#include <deque>

#include "grid.h"
#include "races.h"
#include "warp.h"

namespace standin::ptx {

// Buffers that all launches use in turn, so that a small one allocates nothing.
struct Storage {
  std::vector<char> shared, local;
  std::vector<char> shared_defined;  // for each byte, whether it holds a defined value
  Shadow global_shadow, shared_shadow;
  Warp warps[kMostThreads / kLanes];
  std::deque<Warp> callees;  // by depth
};

struct Block {
  const Launch& launch;
  const Module& module;
  Storage& storage;
  Timeline timeline;
  bool sampled;
  Dim3 index{};
  size_t call_depth = 0;
  Counts counts{};
};

}  // namespace standin::ptx
