#include "memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "report.h"

namespace standin {
namespace {

constexpr uintptr_t kDeviceBits = 0xfff5ULL << 48;
constexpr size_t kSpace = 1ULL << 38, kPage = 4096, kGap = 1 << 20, kWord = 4;

void* map_pages(uintptr_t at, size_t bytes, int protection) {
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
  return mmap(reinterpret_cast<void*>(at), bytes, protection, flags, -1, 0);
}

const uintptr_t space = reinterpret_cast<uintptr_t>(map_pages(0, kSpace, PROT_NONE));

// One stream's accesses to one allocation: for each word, the ticks of its last read and write.
struct Trace {
  struct Ticks {
    unsigned read, write;
  };
  std::unique_ptr<Ticks[], decltype(&std::free)> words{nullptr, std::free};
  unsigned latest = 0;
};

struct Allocation {
  CUcontext context;
  size_t bytes;
  std::map<size_t, Trace> traces{};  // by stream
  bool downloaded_to = false;
};

using Allocations = std::map<uintptr_t, Allocation>;  // by host address
Allocations device_memory, pinned_memory;

Allocations::iterator containing(Allocations& all, uintptr_t host, size_t bytes) {
  auto found = all.upper_bound(host);
  if (found == all.begin()) return all.end();
  --found;
  return host + bytes <= found->first + found->second.bytes ? found : all.end();
}

// New memory holds NaN, so that nothing relies on its contents.
void* poisoned(void* pages, size_t bytes) {
  require(pages != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return sampling() ? pages : std::memset(pages, 0xff, bytes);
}

struct Upload {
  CUcontext context;
  size_t stream;
  unsigned tick;
  std::string_view source;
  size_t hash;
};

std::vector<Upload> uploads;  // that the host has not waited for

// An allocation as the running work sees it.
struct View {
  struct Rival {
    size_t stream;
    const Trace::Ticks* words;
  };
  uintptr_t start;
  size_t bytes;
  Trace::Ticks* words;
  std::vector<Rival> rivals;  // streams with accesses that are not ordered before the job
};

const Job* job;
unsigned job_tick;
std::vector<View> views;

std::string describe(Access access, size_t bytes) {
  return (access == Access::kWrite ? "a write of " : "a read of ") + std::to_string(bytes) + " bytes";
}

[[noreturn]] void out_of_bounds(uintptr_t host, size_t bytes, Access access) {
  std::string where = " outside live memory";
  if (auto before = device_memory.upper_bound(host); before != device_memory.begin()) {
    --before;
    where = " at offset " + std::to_string(host - before->first) + " of an allocation of " +
            std::to_string(before->second.bytes);
  }
  throw Failure{CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: " + describe(access, bytes) + where};
}

const View& open_view(uintptr_t host, size_t bytes, Access access, bool copy) {
  const std::lock_guard lock(driver_mutex);
  const auto found = containing(device_memory, host, bytes);
  if (found == device_memory.end()) out_of_bounds(host, bytes, access);
  Allocation& allocation = found->second;
  if (!copy && allocation.context != job->context) {
    throw Failure{CUDA_ERROR_ILLEGAL_ADDRESS, describe(access, bytes) + " on another card"};
  }
  Trace& own = allocation.traces[job->stream];
  if (!own.words)
    own.words.reset(static_cast<Trace::Ticks*>(calloc(allocation.bytes / kWord + 1, sizeof(Trace::Ticks))));
  own.latest = job_tick;
  View view{found->first, allocation.bytes, own.words.get(), {}};
  for (const auto& [stream, trace] : allocation.traces) {
    if (trace.latest > job->clock[stream]) view.rivals.push_back({stream, trace.words.get()});
  }
  return views.emplace_back(std::move(view));
}

const View& view_of(uintptr_t host, size_t bytes, Access access, bool copy) {
  const auto holds = [&](const View& view) { return host >= view.start && host + bytes <= view.start + view.bytes; };
  const auto known = std::find_if(views.begin(), views.end(), holds);
  return known != views.end() ? *known : open_view(host, bytes, access, copy);
}

void check_rivals(const View& view, size_t word, Access access) {
  for (const auto& [stream, words] : view.rivals) {
    const bool written = words[word].write > job->clock[stream];
    if (written || (access == Access::kWrite && words[word].read > job->clock[stream])) {
      throw Failure{CUDA_ERROR_LAUNCH_FAILED, "race: stream " + std::to_string(job->stream) + " uses offset " +
                                                  std::to_string(word * kWord) + ", which stream " +
                                                  std::to_string(stream) + (written ? " writes" : " reads") +
                                                  ", and neither waits for the other"};
    }
  }
}

}  // namespace

CUdeviceptr allocate(CUcontext context, size_t bytes) {
  static size_t used = kGap;
  require(bytes < kSpace - used - kGap, CUDA_ERROR_OUT_OF_MEMORY);
  const uintptr_t host = space + used;
  poisoned(map_pages(host, bytes, PROT_READ | PROT_WRITE), bytes);
  used += (bytes + kGap) / kPage * kPage;
  device_memory.emplace(host, Allocation{context, bytes});
  context->bytes += bytes;
  return host | kDeviceBits;
}

bool allocated(CUdeviceptr address, size_t bytes) {
  return translate(address) != address && containing(device_memory, translate(address), bytes) != device_memory.end();
}

void release(CUdeviceptr address) {
  drain();
  const auto found = device_memory.find(translate(address));
  require(found != device_memory.end());
  const Allocation& allocation = found->second;
  for (const auto& [stream, trace] : allocation.traces) {
    if (trace.latest > host_clock()[stream] && allocation.context->error == CUDA_SUCCESS) {
      find("race: memory is freed with no wait for its use on stream " + std::to_string(stream));
    }
  }
  map_pages(found->first, allocation.bytes, PROT_NONE);
  allocation.context->bytes -= allocation.bytes;
  device_memory.erase(found);
}

void* allocate_pinned(CUcontext context, size_t bytes) {
  void* host = poisoned(map_pages(0, bytes, PROT_READ | PROT_WRITE), bytes);
  pinned_memory.emplace(reinterpret_cast<uintptr_t>(host), Allocation{context, bytes});
  return host;
}

bool pinned(const void* host, size_t bytes) {
  return containing(pinned_memory, reinterpret_cast<uintptr_t>(host), bytes) != pinned_memory.end();
}

void release_pinned(void* host) {
  drain();
  const auto found = pinned_memory.find(reinterpret_cast<uintptr_t>(host));
  require(found != pinned_memory.end());
  munmap(host, found->second.bytes);
  const CUcontext context = found->second.context;
  pinned_memory.erase(found);
  const auto freed = [](const Upload& upload) { return !pinned(upload.source.data(), upload.source.size()); };
  if (std::erase_if(uploads, freed) > 0 && context->error == CUDA_SUCCESS) {
    find("race: pinned memory is freed with no wait for an upload from it");
  }
}

void release_all(CUcontext context) {
  std::vector<uintptr_t> on_card, on_host;
  for (const auto& [host, allocation] : device_memory) {
    if (allocation.context == context) on_card.push_back(host);
  }
  for (const auto& [host, allocation] : pinned_memory) {
    if (allocation.context == context) on_host.push_back(host);
  }
  for (const uintptr_t host : on_card) release(host | kDeviceBits);
  for (const uintptr_t host : on_host) release_pinned(reinterpret_cast<void*>(host));
}

void note_upload(CUstream stream, const void* host, size_t bytes) {
  if (containing(pinned_memory, reinterpret_cast<uintptr_t>(host), bytes)->second.downloaded_to) return;
  const std::string_view source(static_cast<const char*>(host), bytes);
  uploads.push_back(
      {stream->context, stream->number, stream->clock[stream->number], source, std::hash<std::string_view>()(source)});
}

void note_download(const void* host) {
  containing(pinned_memory, reinterpret_cast<uintptr_t>(host), 1)->second.downloaded_to = true;
}

void check_uploads() {
  std::erase_if(uploads, [](const Upload& upload) {
    if (upload.tick > host_clock()[upload.stream]) return false;
    if (std::hash<std::string_view>()(upload.source) != upload.hash && upload.context->error == CUDA_SUCCESS) {
      fault(upload.context, {CUDA_ERROR_LAUNCH_FAILED, "race: pinned memory is refilled with no wait for its upload"});
    }
    return true;
  });
}

void zero_all() {
  const std::lock_guard lock(driver_mutex);
  for (const auto& [host, allocation] : device_memory) {
    madvise(reinterpret_cast<void*>(host), allocation.bytes, MADV_DONTNEED);
  }
}

void watch(const Job& next) {
  job = &next;
  job_tick = next.clock[next.stream];
  views.clear();
}

uintptr_t translate(uintptr_t word) { return (word ^ kDeviceBits) - space < kSpace ? word ^ kDeviceBits : word; }

Extent extent_around(uintptr_t host, size_t bytes, Access access) {
  const View& view = view_of(host, bytes, access, false);
  return {view.start, view.bytes};
}

void touch(uintptr_t host, size_t bytes, Access access, bool copy) {
  const View& view = view_of(host, bytes, access, copy);
  const size_t offset = host - view.start;
  for (size_t word = offset / kWord; word * kWord < offset + bytes; word++) {
    if (!view.rivals.empty()) check_rivals(view, word, access);
    (access == Access::kWrite ? view.words[word].write : view.words[word].read) = job_tick;
  }
}

}  // namespace standin
