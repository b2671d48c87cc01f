#include "warp.h"

#include <algorithm>

#include "../failure.h"
#include "block.h"
#include "tokens.h"

namespace standin::ptx {

void fail(const std::string& finding) { throw Failure{CUDA_ERROR_LAUNCH_FAILED, finding}; }

template <typename T>
void Warp::fill(Operand operand, T first, T step) {
  auto& row = reinterpret_cast<Row<T>&>(rows_[operand.row]);
  for (int lane = 0; lane < kLanes; lane++) row[lane] = first + step * lane;
  defined_[operand.row] = kAllLanes;
}

void Warp::start(Block& block, const Function& function, unsigned first_thread, Mask lanes) {
  block_ = &block;
  function_ = &function;
  first_thread_ = first_thread;
  started_ = live_ = lanes;
  paths_.assign(1, {0, lanes});
  if (rows_.size() < function.rows) rows_.resize(function.rows);
  defined_.assign(function.rows, 0);
  for (const auto& [operand, bits] : function.constants) {
    operand.wide ? fill<uint64_t>(operand, bits, 0) : fill<uint32_t>(operand, bits, 0);
  }
  for (const auto& [kind, axis, operand] : function.specials) {
    switch (kind) {
      case Special::kThread: fill(operand, first_thread, 1U); break;
      case Special::kLane: fill(operand, 0U, 1U); break;
      case Special::kThreads: fill(operand, block.launch.threads, 0U); break;
      case Special::kBlock: fill(operand, block.index[axis], 0U); break;
      case Special::kBlocks: fill(operand, block.launch.grid[axis], 0U); break;
    }
  }
}

Row<uint64_t> Warp::read_wide(Operand operand) const {
  if (operand.wide) return read<uint64_t>(operand);
  const auto& words = read<uint32_t>(operand);
  Row<uint64_t> values{};
  for (int lane = 0; lane < kLanes; lane++) values[lane] = words[lane];
  return values;
}

void Warp::write_wide(Operand operand, const Row<uint64_t>& values, Mask defined) {
  if (operand.wide) return write(operand, values, defined);
  Row<uint32_t> words{};
  for (int lane = 0; lane < kLanes; lane++) words[lane] = values[lane];
  write(operand, words, defined);
}

template <typename Bits>
void Warp::blend(Operand operand, const Row<Bits>& values, Mask defined) {
  auto& row = reinterpret_cast<Row<Bits>&>(rows_[operand.row]);
  const Bits active = active_;
  Row<Bits> blended;
  for (Bits lane = 0; lane < kLanes; lane++) {
    blended.at[lane] = row.at[lane] ^ ((row.at[lane] ^ values.at[lane]) & -(active >> lane & 1));
  }
  row = blended;
  merge(defined_[operand.row], defined);
}

template void Warp::blend(Operand, const Row<uint32_t>&, Mask);
template void Warp::blend(Operand, const Row<uint64_t>&, Mask);

// Lanes that have parted join again because the path that is furthest behind always runs first.
const Instruction* Warp::run() {
  while (!paths_.empty()) {
    const auto first = std::find_if(paths_.begin(), paths_.end(), [](const Path& path) { return !path.waiting; });
    if (first == paths_.end()) {
      fail("threads wait at a barrier or shuffle that others of their warp never reach, at " +
           quote_line(block_->module.text, function_->code[paths_[0].next].line));
    }
    const Path path = *first;
    const auto ahead = paths_.erase(first);
    if (const Instruction* barrier = follow(path, ahead == paths_.end() ? UINT32_MAX : ahead->next)) return barrier;
  }
  return nullptr;
}

void Warp::park(Path path) {
  if (path.lanes == 0) return;
  const auto at =
      std::find_if(paths_.begin(), paths_.end(), [&](const Path& other) { return other.next >= path.next; });
  if (at != paths_.end() && at->next == path.next) {
    *at = {path.next, at->lanes | path.lanes};
  } else {
    paths_.insert(at, path);
  }
}

// A barrier needs every thread. A shuffle or a vote needs those that it names, unless they have returned.
Mask Warp::awaited(const Instruction& i) const {
  if (i.flow == Flow::kBarrier) return started_;
  require_defined(i.operands[0], active_, "a mask of lanes");
  const auto& named = read<Mask>(i.operands[0]);
  const Mask members = named[std::countr_zero(active_)];
  if (active_ & ~(members & lanes_where([&](int lane) { return named[lane] == members; }))) {
    fail("the lanes of a shuffle or a vote do not all name one mask that holds them");
  }
  return members & live_;
}

// Runs a path until it comes to the instruction stop, or its lanes part, return or wait.
const Instruction* Warp::follow(Path path, uint32_t stop) {
  const Instruction* const code = function_->code.data();
  const Mask lanes = path.lanes;
  const int threads = std::popcount(lanes);
  long& executed = block_->counts.instructions;
  uint32_t at = path.next;
  try {
    for (; at != stop; at++) {
      const Instruction& i = code[at];
      executed += threads;
      active_ = lanes;
      if (i.guarded) {
        require_defined(i.guard, lanes, "a predicate");
        active_ &= predicate(i.guard);
        if (active_ == 0) continue;
      }
      if (i.flow == Flow::kNext) [[likely]] {
        i.run(*this, i);
        continue;
      }
      if (i.flow == Flow::kBranch) {
        if (i.uniform && active_ != lanes) fail("the lanes of a uniform branch disagree");
        park({static_cast<uint32_t>(i.immediate), active_});
      } else if (i.flow == Flow::kReturn) {
        live_ &= ~active_;
        for (Path& other : paths_) other.waiting = false;
      } else if (awaited(i) & ~active_) {
        executed -= threads;
        park({at, lanes, true});
        return nullptr;
      } else if (i.flow == Flow::kBarrier) {
        park({at + 1, lanes});
        return &i;
      } else {
        i.run(*this, i);
        continue;
      }
      park({at + 1, lanes & ~active_});
      return nullptr;
    }
  } catch (Failure& failure) {
    failure.finding += ", at " + quote_line(block_->module.text, code[at].line);
    throw;
  }
  park({at, lanes});
  return nullptr;
}

}  // namespace standin::ptx
