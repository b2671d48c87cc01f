// What every entry point of the driver does first and last.
#pragma once

#include "queue.h"

namespace standin {

enum class Needs {
  kNothing,
  kContext,
  kNoCapture,  // a context, and no capture on this thread
  kCleanup,    // the same, but it does its work even after a fault
};

extern thread_local CUcontext current;
extern thread_local bool capturing;

// Runs the body of a function under driver_mutex, and turns a Failure into its status.
CUresult call(const char* function, Needs needs, const std::function<void()>& body);

// The context that an object is alive in, which is of the given kind.
CUcontext owner(const void* object, const std::string& kind);

template <typename T>
T* adopt(T* object, const std::string& kind) {
  current->objects[object] = kind;
  return object;
}

inline void disown(const void* object, const std::string& kind) { owner(object, kind)->objects.erase(object); }

// Refuses the default stream too, which would wait for the others and hide a missing wait.
inline CUstream own_stream(CUstream stream) {
  require(owner(stream, "stream") == current, CUDA_ERROR_INVALID_HANDLE);
  return stream;
}

// A stream that is not capturing. The stand-in captures only kernels and the libraries' work.
inline CUstream live_stream(CUstream stream) {
  require(!own_stream(stream)->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return stream;
}

size_t card_bytes();

}  // namespace standin
