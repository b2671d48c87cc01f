#include "races.h"

#include <algorithm>

namespace standin::ptx {
namespace {

// The stamps in one of this machine's vectors.
constexpr int kWidest = __BIGGEST_ALIGNMENT__ / sizeof(Stamp);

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

// Updates the stamps of kWidth bytes at a time, and keeps any rival that it meets until the whole warp is done.
template <int kWidth, bool kWrite>
class Checker {
 public:
  using Stamps = typename Vector<kWidth>::Type;

  Checker(const Accesses& accesses, const Timeline& timeline)
      : accesses_(accesses),
        timeline_(timeline),
        block_(timeline.block),
        ordered_(timeline.stretch - timeline.block),
        several_(timeline.stretch + timeline.threads),
        non_coherent_(accesses.kind == Accesses::kNonCoherentRead) {}

  [[gnu::always_inline]] void visit(Stamp* writes, Stamp* reads, Stamps own) {
    const Stamps none{}, write = load(writes), read = load(reads);
    const Stamps rival_write = non_coherent_ ? write : unless_ordered(write, own),
                 rival_read = unless_ordered(read, own);
    writer_ = rival_write > writer_ ? rival_write : writer_;
    if (kWrite) {
      reader_ = rival_read > reader_ ? rival_read : reader_;
      store(writes, own);
    } else {
      // Another block's read stays, since no barrier will ever order it.
      store(reads, rival_read == none ? own : rival_read < block_ ? rival_read : none + several_);
    }
  }

  void report() const {
    Stamp writer = 0, reader = 0;
    for (int n = 0; n < kWidth; n++)
      writer = std::max(writer, Stamp{writer_[n]}), reader = std::max(reader, Stamp{reader_[n]});
    if (writer) report_race(accesses_, timeline_, writer, "written");
    if (reader) report_race(accesses_, timeline_, reader, "read");
  }

 private:
  static Stamps load(const Stamp* from) {
    Stamps stamps;
    std::memcpy(&stamps, from, sizeof stamps);
    return stamps;
  }

  static void store(Stamp* to, Stamps stamps) { std::memcpy(to, &stamps, sizeof stamps); }

  // Clears the stamps of the thread itself, and those of its block from before the last barrier.
  Stamps unless_ordered(Stamps old, Stamps own) const {
    const Stamps others = old == own ? Stamps{} : old;
    return old - block_ < ordered_ ? Stamps{} : others;
  }

  const Accesses& accesses_;
  const Timeline& timeline_;
  const Stamp block_, ordered_, several_;
  const bool non_coherent_;
  Stamps writer_{}, reader_{};
};

// The lanes that read what the two lanes before them read. They change no stamp, and meet no new rival.
Mask third_readers(const Row<uint64_t>& addresses) {
  Mask repeats = 0;
  for (int lane = 1; lane < kLanes; lane++) repeats |= Mask{addresses[lane] == addresses[lane - 1]} << lane;
  return repeats & repeats << 1;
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

Shadow::Page& Shadow::page_at(uint64_t address) {
  const uint64_t number = address / kPageBytes;
  Recent& recent = recent_[number % kRecent];
  if (recent.number != number) [[unlikely]]
    recent = {number, find_page(number)};
  return *recent.page;
}

// The whole warp reads or writes one stretch of a page, so a vector can span lanes.
template <int kBytes, bool kWrite>
void Shadow::record_contiguous(const Accesses& accesses, const Timeline& timeline) {
  Checker<kWidest, kWrite> checker(accesses, timeline);
  typename Vector<kWidest>::Type own;
  for (int n = 0; n < kWidest; n++) own[n] = timeline.stretch + accesses.first_thread + n / kBytes;
  Page& page = page_at(accesses.addresses[0]);
  const uint64_t start = accesses.addresses[0] % kPageBytes;
  for (int n = 0; n < kLanes * kBytes; n += kWidest) {
    checker.visit(&page.writes[start + n], &page.reads[start + n], own + Stamp(n / kBytes));
  }
  checker.report();
}

template <int kBytes, bool kWrite>
void Shadow::record(const Accesses& accesses, const Timeline& timeline) {
  const Row<uint64_t>& addresses = accesses.addresses;
  Mask lanes = accesses.lanes;
  if (lanes == kAllLanes) {
    const Mask in_line = lanes_where([&](int lane) { return addresses[lane] == addresses[0] + lane * kBytes; });
    if (in_line == kAllLanes && addresses[0] % kPageBytes + kLanes * kBytes <= kPageBytes) {
      return record_contiguous<kBytes, kWrite>(accesses, timeline);
    }
    if (!kWrite) lanes &= ~third_readers(addresses);
  }
  constexpr int kWidth = std::min(kBytes, kWidest);
  Checker<kWidth, kWrite> checker(accesses, timeline);
  const auto first = typename Vector<kWidth>::Type{} + timeline.stretch + accesses.first_thread;
  for (; lanes != 0; lanes &= lanes - 1) {
    const Stamp lane = std::countr_zero(lanes);
    Page& page = page_at(addresses[lane]);
    const uint64_t start = addresses[lane] % kPageBytes;
    for (int n = 0; n < kBytes; n += kWidth)
      checker.visit(&page.writes[start + n], &page.reads[start + n], first + lane);
  }
  checker.report();
}

void Shadow::record(const Accesses& accesses, const Timeline& timeline) {
  const auto of_size = [&]<int kBytes> {
    accesses.kind == Accesses::kWrite ? record<kBytes, true>(accesses, timeline)
                                      : record<kBytes, false>(accesses, timeline);
  };
  switch (accesses.bytes) {
    case 1: return of_size.operator()<1>();
    case 2: return of_size.operator()<2>();
    case 4: return of_size.operator()<4>();
    case 8: return of_size.operator()<8>();
    default: return of_size.operator()<16>();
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
