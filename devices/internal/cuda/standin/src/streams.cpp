// The driver's functions for streams, events and graphs.
#include <utility>

#include "call.h"

using namespace standin;

struct CUgraph_st {
  std::shared_ptr<const std::vector<Work>> works;
};

struct CUgraphExec_st : CUgraph_st {};

namespace {

template <typename T>
CUresult destroy(const char* function, T* object, const char* kind) {
  return call(function, Needs::kCleanup, [&] {
    disown(object, kind);
    delete object;
  });
}

CUevent live_event(CUevent event) {
  owner(event, "event");
  return event;
}

}  // namespace

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  static size_t made = 0;
  return call(__func__, Needs::kContext, [&] {
    require(flags == CU_STREAM_NON_BLOCKING);
    *stream = adopt(new CUstream_st{current, made++}, "stream");
  });
}

CUresult cuStreamDestroy(CUstream stream) { return destroy(__func__, stream, "stream"); }

CUresult cuStreamSynchronize(CUstream stream) {
  return call(__func__, Needs::kCleanup, [&] { synchronize(live_stream(stream)->clock); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return call(__func__, Needs::kContext, [&] {
    require(flags == 0);
    live_stream(stream)->clock.join(live_event(event)->clock);
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return call(__func__, Needs::kContext, [&] {
    require((flags & ~CU_EVENT_BLOCKING_SYNC) == 0);
    *event = adopt(new CUevent_st{current}, "event");
  });
}

CUresult cuEventDestroy(CUevent event) { return destroy(__func__, event, "event"); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call(__func__, Needs::kContext, [&] {
    require(live_event(event)->context == live_stream(stream)->context, CUDA_ERROR_INVALID_HANDLE);
    const auto time = event->time = std::make_shared<std::chrono::steady_clock::time_point>();
    submit(stream, {"record", [time] { *time = std::chrono::steady_clock::now(); }});
    event->clock = stream->clock;
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return call(__func__, Needs::kNoCapture, [&] { synchronize(live_event(event)->clock); });
}

// An event counts as reached only once the host has waited for it.
CUresult cuEventElapsedTime(float* milliseconds, CUevent from, CUevent to) {
  return call(__func__, Needs::kContext, [&] {
    require(live_event(from)->time && live_event(to)->time && from->context == to->context, CUDA_ERROR_INVALID_HANDLE);
    require(host_clock().covers(from->clock) && host_clock().covers(to->clock), CUDA_ERROR_NOT_READY);
    *milliseconds = std::chrono::duration<float, std::milli>(*to->time - *from->time).count();
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return call(__func__, Needs::kNoCapture, [&] {
    require(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    live_stream(stream)->capture.emplace();
    capturing = true;
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const bool began_here = std::exchange(capturing, false);
  return call(__func__, Needs::kCleanup, [&] {
    require(began_here && own_stream(stream)->capture, CUDA_ERROR_ILLEGAL_STATE);
    auto works = std::make_shared<const std::vector<Work>>(*std::exchange(stream->capture, std::nullopt));
    if (current->error == CUDA_SUCCESS) *graph = adopt(new CUgraph_st{std::move(works)}, "captured graph");
  });
}

CUresult cuGraphDestroy(CUgraph graph) { return destroy(__func__, graph, "captured graph"); }

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long flags) {
  return call(__func__, Needs::kNoCapture, [&] {
    require(flags == 0 && owner(graph, "captured graph") == current);
    *exec = adopt(new CUgraphExec_st{*graph}, "graph");
  });
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  return call(__func__, Needs::kContext, [&] {
    require(owner(exec, "graph") == current);
    submit(live_stream(stream), exec->works);
  });
}

CUresult cuGraphExecDestroy(CUgraphExec exec) { return destroy(__func__, exec, "graph"); }
