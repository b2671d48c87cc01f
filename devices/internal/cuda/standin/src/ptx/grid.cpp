#include "grid.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "../memory.h"
#include "block.h"
#include "tokens.h"

namespace standin::ptx {
namespace {

// The last warp runs first, and each runs until it has to wait.
void run_block(Block& block) {
  const unsigned threads = block.launch.threads;
  const std::span warps(block.storage.warps, (threads + kLanes - 1) / kLanes);
  for (unsigned first = 0; first < threads; first += kLanes) {
    const Mask lanes = threads - first >= kLanes ? kAllLanes : (Mask{1} << (threads - first)) - 1;
    warps[warps.size() - 1 - first / kLanes].start(block, *block.launch.kernel, first, lanes);
  }
  block.storage.shared_defined.assign(block.module.shared_bytes, false);
  block.storage.shared_shadow.clear();
  block.timeline.begin_block();
  for (;;) {
    const Instruction* barrier = warps[0].run();
    for (Warp& warp : warps.subspan(1)) {
      const Instruction* other = warp.run();
      if (other == barrier) continue;
      fail("threads wait at a barrier that others of their block never reach, at " +
           quote_line(block.module.text, (barrier ? barrier : other)->line));
    }
    if (!barrier) return;
    block.timeline.pass_barrier();
  }
}

// A sample is several runs of blocks, spread over the grid. Neighbours run together because they may read the same
// bytes, which would otherwise count as distinct.
bool in_sample(long block, long blocks, long sample) {
  constexpr long kLongestRun = 32, kFewestRuns = 16;
  const long stride = std::max(std::min(sample, blocks / kFewestRuns), 1L);
  const long run = std::clamp(blocks / stride / kFewestRuns, 1L, kLongestRun);
  return block / run % stride == stride / 2;
}

template <typename T>
void grow(std::vector<T>& buffer, size_t size) {
  buffer.resize(std::max(buffer.size(), size));
}

}  // namespace

Counts run(const Launch& launch, long sample) {
  static Storage& storage = *new Storage;  // never destroyed, because a kernel may be running when the process ends
  const Module& module = *launch.module;
  grow(storage.shared, module.shared_bytes);
  grow(storage.local, size_t{module.local_bytes} * launch.threads);
  storage.global_shadow.clear();
  Block block{launch, module, storage, Timeline(launch.threads), sample > 0};

  // Backwards, so that a kernel that counts on the order of blocks goes wrong.
  const auto [columns, rows, layers] = launch.grid;
  const long blocks = long{columns} * rows * layers;
  long ran = 0;
  for (long n = blocks; n-- > 0;) {
    if (!in_sample(n, blocks, sample)) continue;
    ran++;
    block.index = {unsigned(n % columns), unsigned(n / columns % rows), unsigned(n / columns / rows)};
    run_block(block);
  }

  // The check against other streams needs each byte only once.
  for (const auto& [start, bytes, written] : storage.global_shadow.used()) {
    touch(start, bytes, written ? Access::kWrite : Access::kRead);
    block.counts.distinct += bytes;
  }
  const auto scaled = [&](long count) { return std::lround(static_cast<double>(count) * blocks / ran); };
  const auto [instructions, loaded, stored, distinct] = block.counts;
  return {scaled(instructions), scaled(loaded), scaled(stored), scaled(distinct)};
}

}  // namespace standin::ptx
