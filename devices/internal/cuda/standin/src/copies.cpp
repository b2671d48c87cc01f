// The driver's functions for memory.
#include <algorithm>
#include <cstring>

#include "call.h"
#include "memory.h"
#include "report.h"

using namespace standin;

namespace {

void require_allocated(CUdeviceptr address, size_t bytes) {
  if (!allocated(address, bytes)) throw Failure{CUDA_ERROR_INVALID_VALUE, "out of bounds: not within one allocation"};
}

template <typename T>
CUresult fill(const char* function, CUdeviceptr dst, T value, size_t count, CUstream stream) {
  return call(function, Needs::kContext, [&] {
    require(dst % sizeof(T) == 0);
    require_allocated(dst, count * sizeof(T));
    const size_t filled = sampling() ? 1 : count;
    submit(live_stream(stream), {"fill", [=] { std::fill_n(reach<T>(dst, filled, Access::kWrite), filled, value); }});
  });
}

}  // namespace

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call(__func__, Needs::kContext, [&] {
    *total = card_bytes();
    *free = *total - current->bytes;
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return call(__func__, Needs::kNoCapture, [&] {
    require(bytes > 0);
    require(bytes <= card_bytes() - current->bytes, CUDA_ERROR_OUT_OF_MEMORY);
    *address = allocate(current, bytes);
    adopt(reinterpret_cast<void*>(*address), "memory");
    count_up_to("peak_bytes", current->bytes);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(__func__, Needs::kCleanup, [&] {
    disown(reinterpret_cast<void*>(address), "memory");
    release(address);
  });
}

CUresult cuMemHostAlloc(void** host, size_t bytes, unsigned flags) {
  return call(__func__, Needs::kNoCapture, [&] {
    require(bytes > 0 && flags == CU_MEMHOSTALLOC_PORTABLE);
    *host = adopt(allocate_pinned(current, bytes), "pinned memory");
  });
}

CUresult cuMemFreeHost(void* host) {
  return call(__func__, Needs::kCleanup, [&] {
    disown(host, "pinned memory");
    release_pinned(host);
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dst, const void* src, size_t bytes, CUstream stream) {
  return call(__func__, Needs::kContext, [&] {
    live_stream(stream);
    require_allocated(dst, bytes);
    const auto write = [=](const void* from) { std::memcpy(reach<char>(dst, bytes, Access::kWrite), from, bytes); };
    if (pinned(src, bytes)) {
      submit(stream, {"upload", [=] { write(src); }});
      note_upload(stream, src, bytes);
      return;
    }
    count("synchronous_uploads");
    const auto staged = std::make_shared<std::string>(static_cast<const char*>(src), bytes);
    submit(stream, {"upload", [=] { write(staged->data()); }});
  });
}

CUresult cuMemcpyDtoHAsync(void* dst, CUdeviceptr src, size_t bytes, CUstream stream) {
  return call(__func__, Needs::kContext, [&] {
    require_allocated(src, bytes);
    submit(live_stream(stream), {"download", [=] { std::memcpy(dst, reach<char>(src, bytes, Access::kRead), bytes); }});
    if (pinned(dst, bytes)) {
      note_download(dst);
      return;
    }
    count("synchronous_downloads");
    synchronize(stream->clock);
  });
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream stream) {
  return call(__func__, Needs::kContext, [&] {
    require_allocated(dst, bytes);
    require_allocated(src, bytes);
    if (dst < src + bytes && src < dst + bytes) throw Failure{CUDA_ERROR_INVALID_VALUE, "the two ranges overlap"};
    const auto copy = [=] {
      std::memcpy(reach<char>(dst, bytes, Access::kWrite, true), reach<char>(src, bytes, Access::kRead, true), bytes);
    };
    submit(live_stream(stream), {"copy", copy});
  });
}

CUresult cuMemsetD8Async(CUdeviceptr dst, unsigned char value, size_t count, CUstream stream) {
  return fill(__func__, dst, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr dst, unsigned value, size_t count, CUstream stream) {
  return fill(__func__, dst, value, count, stream);
}
