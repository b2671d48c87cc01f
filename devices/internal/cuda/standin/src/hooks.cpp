// The kernels are built with -fsanitize=thread,bounds but without the sanitizers' libraries, so the compiler calls
// these at every access to memory, and at every index outside an array.
#include "memory.h"

// The extent of this library, which holds shared memory and the threads' stacks.
extern "C" char __ehdr_start, _end;

namespace standin {
namespace {

inline void check(const void* address, size_t bytes, size_t alignment, Access access) {
  const auto host = reinterpret_cast<uintptr_t>(address);
  if (host >= reinterpret_cast<uintptr_t>(&__ehdr_start) && host < reinterpret_cast<uintptr_t>(&_end)) return;
  if (!on_device(host)) throw Failure{CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: an address that is not the device's"};
  if (host % alignment != 0) throw Failure{CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned access"};
  touch(host, bytes, access);
}

}  // namespace

#define HOOKS(bytes)                                                                                 \
  extern "C" void __tsan_read##bytes(void* address) { check(address, bytes, bytes, Access::kRead); } \
  extern "C" void __tsan_write##bytes(void* address) { check(address, bytes, bytes, Access::kWrite); }

HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

extern "C" void __tsan_read_range(void* address, size_t bytes) { check(address, bytes, 1, Access::kRead); }
extern "C" void __tsan_write_range(void* address, size_t bytes) { check(address, bytes, 1, Access::kWrite); }
extern "C" void __tsan_init() {}

extern "C" void __ubsan_handle_out_of_bounds(void*, void*) {
  throw Failure{CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: an index outside a local or shared array"};
}

}  // namespace standin
