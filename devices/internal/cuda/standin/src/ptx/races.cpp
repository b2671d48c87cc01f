#include "races.h"

#include <algorithm>

namespace standin::ptx {
namespace {

template <int kWidth>
struct Vector {
  typedef Stamp Type __attribute__((vector_size(kWidth * sizeof(Stamp))));
};

[[noreturn]] void report_race(const Accesses& accesses, const Timeline& timeline, Stamp rival, const char* deed) {
  const std::string what =
      std::string("race: a ") + (accesses.kind == Accesses::kWrite ? "write" : "read") + " of " + accesses.space;
  if (rival < timeline.block) fail(what + " memory that another block has " + deed);
  if (accesses.kind == Accesses::kNonCoherentRead) fail(what + " memory with .nc, though this kernel has written it");
  const unsigned thread = rival - timeline.stretch;
  fail(what + " memory that " + (thread == timeline.threads ? "another thread" : "thread " + std::to_string(thread)) +
       " has " + deed + ", with no barrier between");
}

}  // namespace

void Timeline::pass_barrier() {
  if (stretch > UINT32_MAX - 2 * (threads + 1)) fail("the launch is too large for the stand-in to check");
  stretch += threads + 1;
}

Shadow::Page* Shadow::find_page(uint64_t number) {
  Page*& page = pages_[number];
  if (page) return page;
  if (pool_.size() < pages_.size()) pool_.push_back(std::make_unique_for_overwrite<Page>());
  page = pool_[pages_.size() - 1].get();
  std::memset(page, 0, sizeof *page);
  return page;
}

void Shadow::clear() {
  for (const auto& [number, page] : pages_) recent_[number % kRecent] = {};
  if (!pages_.empty()) pages_ = decltype(pages_)();  // clear would keep the buckets, and sweep them all each time
}

// Treats the stamps of a lane's bytes as vectors, and looks for a rival only once the whole warp is done.
template <int kBytes>
void Shadow::record(const Accesses& accesses, const Timeline& timeline) {
  constexpr int kWidth = std::min(kBytes, 8);
  using Stamps = typename Vector<kWidth>::Type;
  const Stamps none{}, several = none + timeline.stretch + timeline.threads;
  const Stamp block = timeline.block, before_barrier = timeline.stretch - block;
  const Stamp first = timeline.stretch + accesses.first_thread;
  const Accesses::Kind kind = accesses.kind;
  Stamps writer{}, reader{};

  for_lanes(accesses.lanes, [&](int lane) {
    const uint64_t address = accesses.addresses[lane], number = address / kPageBytes;
    Recent& recent = recent_[number % kRecent];
    if (recent.number != number) [[unlikely]]
      recent = {number, find_page(number)};
    Page& page = *recent.page;
    const Stamps own = none + first + Stamp(lane);
    const auto unless_ordered = [&](Stamps old) { return (old == own) | (old - block < before_barrier) ? none : old; };
    for (int part = 0; part < kBytes; part += kWidth) {
      Stamps& write = reinterpret_cast<Stamps&>(page.writes[address % kPageBytes + part]);
      Stamps& read = reinterpret_cast<Stamps&>(page.reads[address % kPageBytes + part]);
      const Stamps rival_write = kind == Accesses::kNonCoherentRead ? write : unless_ordered(write);
      const Stamps rival_read = unless_ordered(read);
      writer = rival_write > writer ? rival_write : writer;
      if (kind == Accesses::kWrite) {
        reader = rival_read > reader ? rival_read : reader;
        write = own;
      } else {
        // Another block's read stays, since no barrier will ever order it.
        read = rival_read == none ? own : rival_read < block ? rival_read : several;
      }
    }
  });

  for (int n = 0; n < kWidth; n++) {
    if (writer[n]) report_race(accesses, timeline, writer[n], "written");
    if (reader[n]) report_race(accesses, timeline, reader[n], "read");
  }
}

void Shadow::record(const Accesses& accesses, const Timeline& timeline) {
  switch (accesses.bytes) {
    case 1: return record<1>(accesses, timeline);
    case 2: return record<2>(accesses, timeline);
    case 4: return record<4>(accesses, timeline);
    case 8: return record<8>(accesses, timeline);
    default: return record<16>(accesses, timeline);
  }
}

std::vector<Shadow::Range> Shadow::used() const {
  std::vector<Range> ranges;
  for (const auto& [number, page] : pages_) {
    for (const bool written : {false, true}) {
      const Stamp* stamps = written ? page->writes : page->reads;
      for (uint64_t at = 0; at < kPageBytes; at += kLanes) {
        for (uint64_t bytes = lanes_where([&](int n) { return stamps[at + n] != 0; }); bytes != 0;) {
          const int skipped = std::countr_zero(bytes), length = std::countr_one(bytes >> skipped);
          const uint64_t start = number * kPageBytes + at + skipped;
          const bool continues =
              !ranges.empty() && ranges.back().written == written && ranges.back().start + ranges.back().bytes == start;
          (continues ? ranges.back() : ranges.emplace_back(start, 0, written)).bytes += length;
          bytes &= ~uint64_t{} << (skipped + length);
        }
      }
    }
  }
  return ranges;
}

}  // namespace standin::ptx
