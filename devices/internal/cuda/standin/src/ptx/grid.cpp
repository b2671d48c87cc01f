#include "grid.h"

#include <algorithm>
#include <span>

#include "../memory.h"
#include "block.h"
#include "tokens.h"

namespace standin::ptx {
namespace {

void run_block(Block& block) {
  const unsigned threads = block.launch.threads;
  const std::span warps(block.storage.warps, (threads + kLanes - 1) / kLanes);
  for (unsigned first = 0; first < threads; first += kLanes) {
    const Mask lanes = threads - first >= kLanes ? kAllLanes : (Mask{1} << (threads - first)) - 1;
    warps[first / kLanes].start(block, *block.launch.kernel, first, lanes);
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

template <typename T>
void grow(std::vector<T>& buffer, size_t size) {
  buffer.resize(std::max(buffer.size(), size));
}

}  // namespace

Counts run(const Launch& launch) {
  static Storage& storage = *new Storage;  // never destroyed, because a kernel may be running when the process ends
  const Module& module = *launch.module;
  grow(storage.shared, module.shared_bytes);
  grow(storage.local, size_t{module.local_bytes} * launch.threads);
  storage.global_shadow.clear();
  Block block{launch, module, storage, Timeline(launch.threads)};

  // Backwards, so that a kernel that counts on the order of blocks goes wrong.
  const auto [columns, rows, layers] = launch.grid;
  for (uint64_t n = uint64_t{columns} * rows * layers; n-- > 0;) {
    block.index = {unsigned(n % columns), unsigned(n / columns % rows), unsigned(n / columns / rows)};
    run_block(block);
  }

  // The check against other streams needs each byte only once.
  for (const auto& [start, bytes, written] : storage.global_shadow.used()) {
    touch(start, bytes, written ? Access::kWrite : Access::kRead);
    block.counts.distinct += bytes;
  }
  return block.counts;
}

}  // namespace standin::ptx
