// Finds races inside a kernel: two threads use one byte, one of them writes it, and no barrier lies between.
// Nothing orders two blocks, and the lanes of a warp are threads like any others.
#pragma once

#include <unordered_map>

#include "warp.h"

namespace standin::ptx {

// Says who made an access, and when. Zero is nobody.
using Stamp = uint32_t;

// Hands out a launch's stamps. Each stretch of a block between barriers gets the next range: a stamp for each thread,
// and one more that stands for several.
struct Timeline {
  explicit Timeline(unsigned threads) : threads(threads) {}

  void begin_block() {
    pass_barrier();
    block = stretch;
  }

  void pass_barrier();

  unsigned threads;
  Stamp block = 0, stretch = 0;  // the first stamps of the running ones
};

// What a warp does to memory in one instruction.
struct Accesses {
  enum Kind { kRead, kNonCoherentRead, kWrite } kind;
  const char* space;
  const Row<uint64_t>& addresses;
  int bytes;  // at each address, which is a multiple of it
  Mask lanes;
  unsigned first_thread;
};

// For each byte of a space, the stamps of its last write and of its reads.
class Shadow {
 public:
  struct Range {
    uint64_t start, bytes;
    bool written;
  };

  // Throws if an access races with an earlier one.
  void record(const Accesses& accesses, const Timeline& timeline);

  // The bytes that were read, and those that were written.
  std::vector<Range> used() const;

  void clear();

 private:
  static constexpr uint64_t kPageBytes = 1024, kRecent = 512;

  struct alignas(64) Page {
    Stamp writes[kPageBytes], reads[kPageBytes];
  };

  struct Recent {
    uint64_t number = UINT64_MAX;
    Page* page = nullptr;
  };

  template <int kBytes, bool kWrite>
  void record(const Accesses& accesses, const Timeline& timeline);
  template <int kBytes, bool kWrite>
  void record_contiguous(const Accesses& accesses, const Timeline& timeline);
  Page& page_at(uint64_t address);
  Page* find_page(uint64_t number);

  std::unordered_map<uint64_t, Page*> pages_;  // by number
  Recent recent_[kRecent];
  std::vector<std::unique_ptr<Page>> pool_;  // the first pages_.size() are in use
};

}  // namespace standin::ptx
