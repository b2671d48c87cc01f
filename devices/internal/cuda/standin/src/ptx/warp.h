// A warp: its registers, and where each of its lanes is in a function.
//
// A lane's value is undefined until it is written, and so is whatever is computed from it. That alone is no fault,
// since kernels often compute on lanes that they will not store. It becomes one when such a value is stored to
// global memory, or decides an address or a branch.
#pragma once

#include <bit>
#include <cstring>
#include <type_traits>

#include "module.h"

namespace standin::ptx {

struct Block;

// A value of fewer than 32 bits lies in the low bits of a word.
template <typename T>
using Cell = std::conditional_t<sizeof(T) < 4, uint32_t, T>;

template <typename T>
struct alignas(64) Row {
  T at[kLanes];

  T& operator[](int lane) { return at[lane]; }
  const T& operator[](int lane) const { return at[lane]; }
};

inline bool has(Mask mask, int lane) { return mask >> lane & 1; }

// Gives the lanes for which the test holds.
template <typename Test>
Mask lanes_where(Test test) {
  Mask mask = 0;
  for (int lane = 0; lane < kLanes; lane++) mask |= Mask{test(lane)} << lane;
  return mask;
}

template <typename Visit>
void for_lanes(Mask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

// Ends the kernel with a finding.
[[noreturn]] void fail(const std::string& finding);

class Warp {
 public:
  // Puts the lanes at the start of a function.
  void start(Block& block, const Function& function, unsigned first_thread, Mask lanes);

  // Runs until all lanes have returned, or all wait at a barrier. Gives that barrier, or null.
  const Instruction* run();

  Block& block() const { return *block_; }
  const Function& function() const { return *function_; }
  unsigned first_thread() const { return first_thread_; }

  // The lanes that the instruction at hand applies to.
  Mask active() const { return active_; }

  template <typename T>
  const Row<Cell<T>>& read(Operand operand) const {
    return reinterpret_cast<const Row<Cell<T>>&>(rows_[operand.row]);
  }

  // Reads a register of either width.
  Row<uint64_t> read_wide(Operand operand) const;

  Mask predicate(Operand operand) const { return rows_[operand.row][0] ^ (operand.negated ? kAllLanes : 0); }
  Mask defined(Operand operand) const { return defined_[operand.row]; }
  void require_defined(Operand operand, Mask lanes, const char* use) const {
    if (lanes & ~defined(operand)) fail(std::string(use) + " depends on a register or memory that was never written");
  }

  // The writes change the active lanes only.
  template <typename T>
  void write(Operand operand, const Row<T>& values, Mask defined) {
    static_assert(sizeof(T) >= 4);
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    if (active_ == live_) {
      std::memcpy(&rows_[operand.row], &values, sizeof values);
      defined_[operand.row] = defined;
    } else {
      blend(operand, reinterpret_cast<const Row<Bits>&>(values), defined);
    }
  }

  void write_wide(Operand operand, const Row<uint64_t>& values, Mask defined);

  void write_predicate(Operand operand, Mask values, Mask defined) {
    merge(rows_[operand.row][0], values);
    merge(defined_[operand.row], defined);
  }

 private:
  // Lanes that are at the same instruction.
  struct Path {
    uint32_t next;
    Mask lanes;
    bool waiting = false;  // for other lanes to come to that instruction
  };

  void merge(Mask& old, Mask fresh) const { old = (old & ~active_) | (fresh & active_); }
  template <typename Bits>
  void blend(Operand operand, const Row<Bits>& values, Mask defined);
  template <typename T>
  void fill(Operand operand, T first, T step);

  const Instruction* follow(Path path, uint32_t stop);
  void park(Path path);
  Mask awaited(const Instruction& i) const;

  Block* block_ = nullptr;
  const Function* function_ = nullptr;
  unsigned first_thread_ = 0;
  Mask started_ = 0, live_ = 0, active_ = 0;
  std::vector<Row<uint32_t>> rows_;
  std::vector<Mask> defined_;  // by row
  std::vector<Path> paths_;    // in the order of the code
};

}  // namespace standin::ptx
