// Device and pinned memory, with the checks of each access.
//
// A device address is a host address with its top bits set, so the host faults if it touches one. No address is
// used twice.
#pragma once

#include <cstdint>

#include "queue.h"

namespace standin {

// These need driver_mutex.
CUdeviceptr allocate(CUcontext context, size_t bytes);
void release(CUdeviceptr address);
bool allocated(CUdeviceptr address, size_t bytes);

void* allocate_pinned(CUcontext context, size_t bytes);
void release_pinned(void* host);
bool pinned(const void* host, size_t bytes);

// A copy between the device and pinned memory was just submitted to the stream.
void note_upload(CUstream stream, const void* host, size_t bytes);
void note_download(const void* host);

// Faults if the source of an upload changed before the host knew that the upload was done.
void check_uploads();

// Frees what a context has left.
void release_all(CUcontext context);

// The rest are for work, as it runs.

// Makes all device memory zero, by unmapping its pages.
void zero_all();

// Says which job the accesses that follow belong to.
void watch(const Job& job);

// Gives the host address of a device address, and leaves any other word as it is.
uintptr_t translate(uintptr_t word);

enum class Access { kRead, kWrite };

struct Extent {
  uintptr_t start;
  size_t bytes;
};

// Gives the allocation that holds the bytes at a host address, and throws if none on this card does.
Extent extent_around(uintptr_t host, size_t bytes, Access access);

// Throws if the bytes are not all in one allocation, or if another stream's access to them is not ordered before.
// Only a copy may reach another card.
void touch(uintptr_t host, size_t bytes, Access access, bool copy = false);

// Checks an access to count elements, and gives their host address.
template <typename T>
T* reach(CUdeviceptr address, size_t count, Access access, bool copy = false) {
  if (translate(address) == address) throw Failure{CUDA_ERROR_ILLEGAL_ADDRESS, "not a device address"};
  touch(translate(address), count * sizeof(T), access, copy);
  return reinterpret_cast<T*>(translate(address));
}

}  // namespace standin
