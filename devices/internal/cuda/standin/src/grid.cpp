#include "grid.h"

#include <cstring>

#include "memory.h"

// Saves the callee-saved registers and the stack pointer in *from, and takes up another stack. swapcontext would
// make a system call each time.
extern "C" void switch_stack(void** from, void* to);
asm(R"(
  .pushsection .text
  .type switch_stack, @function
switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  ret
  .popsection
)");

namespace standin {

Dim3 thread_index, block_index, grid_size;

namespace {

constexpr unsigned kWarp = 32;
constexpr size_t kStackWords = 8192 + 40;  // the odd size keeps the stacks' tops in different cache sets

alignas(16) void* stacks[kMostThreads][kStackWords];
alignas(16) uintptr_t parameter[kMostParamBytes / sizeof(uintptr_t)];

struct Barrier {
  unsigned arrived, passed;
};

struct Fiber {
  void* stack;
  bool finished;
  const Barrier* barrier;  // that it waits at, until more than passed have passed
  unsigned passed;
};

struct Warp {
  Barrier barrier;
  uint32_t words[2][kWarp];  // in turn, since a thread may share its next word before all have read the last
};

Kernel running;
unsigned block_threads;
Fiber fibers[kMostThreads];
Warp warps[kMostThreads / kWarp];
Barrier block_barrier;
void* scheduler;
std::optional<Failure> failure;

void yield() { switch_stack(&fibers[thread_index.x].stack, scheduler); }

void fiber_main() {
  try {
    running(parameter);
  } catch (const Failure& thrown) {
    failure = thrown;
  }
  fibers[thread_index.x].finished = true;
  yield();
}

Fiber new_fiber(unsigned thread) {
  constexpr int kSavedRegisters = 6;
  void** top = std::end(stacks[thread]);
  top[-1] = nullptr;  // where fiber_main would return to
  top[-2] = reinterpret_cast<void*>(fiber_main);
  return {top - 2 - kSavedRegisters, false, nullptr, 0};
}

void wait_at(Barrier& barrier, unsigned threads) {
  Fiber& fiber = fibers[thread_index.x];
  fiber.barrier = &barrier;
  fiber.passed = barrier.passed;
  if (++barrier.arrived == threads) barrier = {0, barrier.passed + 1};
  yield();
}

void run_block() {
  block_barrier = {};
  for (unsigned t = 0; t < block_threads; t++) {
    fibers[t] = new_fiber(t);
    warps[t / kWarp].barrier = {};
  }
  for (unsigned left = block_threads; left > 0;) {
    bool moved = false;
    for (unsigned t = 0; t < block_threads; t++) {
      const Fiber& fiber = fibers[t];
      if (fiber.finished || (fiber.barrier && fiber.barrier->passed == fiber.passed)) continue;
      thread_index.x = t;
      switch_stack(&scheduler, fiber.stack);
      if (failure) throw *failure;
      moved = true;
      left -= fiber.finished;
    }
    if (!moved) throw Failure{CUDA_ERROR_LAUNCH_FAILED, "threads wait at a barrier that others never reach"};
  }
}

}  // namespace

void run_grid(Kernel kernel, Dim3 grid, unsigned threads, const void* param, size_t param_bytes) {
  running = kernel;
  grid_size = grid;
  block_threads = threads;
  failure.reset();
  // Pointers are found by their look. Their top 26 bits make a NaN as a float, and no likely integer.
  std::memcpy(parameter, param, param_bytes);
  for (size_t i = 0; i < param_bytes / sizeof(uintptr_t); i++) parameter[i] = translate(parameter[i]);

  // Backwards, so that a kernel that counts on the order of blocks goes wrong.
  for (block_index.z = grid.z; block_index.z-- > 0;) {
    for (block_index.y = grid.y; block_index.y-- > 0;) {
      for (block_index.x = grid.x; block_index.x-- > 0;) run_block();
    }
  }
}

void sync_block() { wait_at(block_barrier, block_threads); }

const uint32_t* share_in_warp(uint32_t word) {
  Warp& warp = warps[thread_index.x / kWarp];
  uint32_t* words = warp.words[warp.barrier.passed % 2];
  words[thread_index.x % kWarp] = word;
  wait_at(warp.barrier, kWarp);
  return words;
}

}  // namespace standin
