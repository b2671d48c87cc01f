// Runs a kernel's threads, a block at a time. Each is a fiber that runs until it has to wait for others.
#pragma once

#include <cstddef>
#include <cstdint>

namespace standin {

struct Dim3 {
  unsigned x, y, z;
};

extern Dim3 thread_index, block_index, grid_size;

constexpr unsigned kMostThreads = 1024, kMostParamBytes = 4096;

using Kernel = void (*)(const void* param);

// Throws a Failure if a thread does.
void run_grid(Kernel kernel, Dim3 grid, unsigned threads, const void* param, size_t param_bytes);

void sync_block();

// Gives the word that each thread of the warp passed.
const uint32_t* share_in_warp(uint32_t word);

}  // namespace standin
