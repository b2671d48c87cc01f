// The driver's functions for cards, contexts and errors.
#include <cstdio>

#include "call.h"
#include "memory.h"
#include "report.h"

namespace standin {

thread_local CUcontext current;
thread_local bool capturing;

namespace {

constexpr int kMostCards = 8;
CUctx_st contexts[kMostCards];
bool started;

long cards() { return std::min<long>(setting("devices", 1), kMostCards); }

CUcontext card(CUdevice device) {
  require(started, CUDA_ERROR_NOT_INITIALIZED);
  require(device >= 0 && device < cards(), CUDA_ERROR_INVALID_DEVICE);
  return &contexts[device];
}

void close(CUcontext context) {
  drain();
  std::map<std::string, int> leaks;
  for (const auto& [object, kind] : context->objects) leaks[kind]++;
  for (const auto& [kind, number] : leaks) find("leak: " + std::to_string(number) + " of kind " + kind);
  release_all(context);
  *context = {};
  report_counts();
  report("closed");
}

}  // namespace

size_t card_bytes() { return setting("memory", 4L << 30); }

CUresult call(const char* function, Needs needs, const std::function<void()>& body) {
  if (const int injected = enter(function)) return static_cast<CUresult>(injected);
  const std::lock_guard lock(driver_mutex);
  try {
    if (needs == Needs::kNothing) {
      body();
      return CUDA_SUCCESS;
    }
    require(current && current->users > 0, CUDA_ERROR_INVALID_CONTEXT);
    require(needs == Needs::kContext || !capturing, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    require(needs == Needs::kCleanup || current->error == CUDA_SUCCESS, current->error);
    body();
    return current->error;
  } catch (const Failure& failure) {
    if (!failure.finding.empty()) find(function + (": " + failure.finding));
    return failure.status;
  }
}

CUcontext owner(const void* object, const std::string& kind) {
  for (CUctx_st& context : contexts) {
    const auto found = context.objects.find(object);
    if (found != context.objects.end() && found->second == kind) return &context;
  }
  throw Failure{CUDA_ERROR_INVALID_HANDLE, "not a live " + kind};
}

}  // namespace standin

using namespace standin;

CUresult cuGetErrorName(CUresult error, const char** name) {
#define NAMED(code) {code, #code}
  static const std::map<CUresult, const char*> names = {
      NAMED(CUDA_ERROR_INVALID_VALUE),
      NAMED(CUDA_ERROR_OUT_OF_MEMORY),
      NAMED(CUDA_ERROR_NOT_INITIALIZED),
      NAMED(CUDA_ERROR_NO_DEVICE),
      NAMED(CUDA_ERROR_INVALID_DEVICE),
      NAMED(CUDA_ERROR_INVALID_CONTEXT),
      NAMED(CUDA_ERROR_INVALID_PTX),
      NAMED(CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
      NAMED(CUDA_ERROR_INVALID_HANDLE),
      NAMED(CUDA_ERROR_NOT_FOUND),
      NAMED(CUDA_ERROR_NOT_READY),
      NAMED(CUDA_ERROR_ILLEGAL_ADDRESS),
      NAMED(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES),
      NAMED(CUDA_ERROR_MISALIGNED_ADDRESS),
      NAMED(CUDA_ERROR_LAUNCH_FAILED),
      NAMED(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
      NAMED(CUDA_ERROR_ILLEGAL_STATE),
      NAMED(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH),
  };
  const auto found = names.find(error);
  *name = found == names.end() ? nullptr : found->second;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* version) {
  return call(__func__, Needs::kNothing, [&] { *version = setting("driver", CUDA_VERSION); });
}

CUresult cuInit(unsigned flags) {
  return call(__func__, Needs::kNothing, [&] {
    require(flags == 0);
    require(cards() > 0, CUDA_ERROR_NO_DEVICE);
    started = true;
  });
}

CUresult cuDeviceGetCount(int* count) {
  return call(__func__, Needs::kNothing, [&] {
    require(started, CUDA_ERROR_NOT_INITIALIZED);
    *count = cards();
  });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(__func__, Needs::kNothing, [&] { *device = card(ordinal) - contexts; });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  return call(__func__, Needs::kNothing, [&] {
    card(device);
    std::snprintf(name, size, "Stand-in (no GPU)");
  });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return call(__func__, Needs::kNothing, [&] {
    card(device);
    *bytes = card_bytes();
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call(__func__, Needs::kNothing, [&] {
    card(device);
    const bool major = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    require(major || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    const long capability = setting("capability", 90);
    *value = major ? capability / 10 : capability % 10;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return call(__func__, Needs::kNothing, [&] {
    *context = card(device);
    if ((*context)->users++ == 0) report("opened");
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call(__func__, Needs::kNothing, [&] {
    const CUcontext context = card(device);
    require(context->users > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--context->users == 0) close(context);
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return call(__func__, Needs::kNothing, [&] { current = context; });
}
