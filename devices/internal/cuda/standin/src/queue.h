// Streams and events. One thread does the work of all streams, in any order that their vector clocks allow.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "failure.h"

namespace standin {

// Guards all of the driver's state. Every call holds it, except while it waits. Work runs without it.
extern std::mutex driver_mutex;

// For each stream, by its number, how many of its jobs are known to come before.
struct Clock {
  std::vector<unsigned> ticks;

  unsigned operator[](size_t stream) const { return stream < ticks.size() ? ticks[stream] : 0; }
  void set(size_t stream, unsigned tick);
  void join(const Clock& other);
  bool covers(const Clock& other) const;
};

struct Work {
  std::string name;
  std::function<void()> run;
  enum Kind { kOther, kKernel, kLibraryCall } kind = kOther;
};

struct Job {
  CUcontext context;
  size_t stream;
  Clock clock;
  std::shared_ptr<const std::vector<Work>> works;
};

// What the host has waited for. Threads of the host count as one.
const Clock& host_clock();

// Adds work to the stream, or to the graph that it is capturing.
void submit(CUstream stream, Work work);
void submit(CUstream stream, std::shared_ptr<const std::vector<Work>> works);

// Waits for the jobs that a clock covers, and orders all later calls after them.
void synchronize(const Clock& clock);

// Waits for all jobs so far, but orders nothing: a program must not rely on the waits that a driver happens to make.
void drain();

// Records a finding, and makes all later calls in the context fail, as a real fault does.
void fault(CUcontext context, const Failure& failure);

}  // namespace standin

struct CUctx_st {
  int users = 0;
  CUresult error = CUDA_SUCCESS;
  size_t bytes = 0;
  std::map<const void*, std::string> objects;  // all that is alive, with its kind
};

struct CUstream_st {
  CUcontext context;
  size_t number;
  standin::Clock clock{};
  std::optional<std::vector<standin::Work>> capture{};
};

struct CUevent_st {
  CUcontext context;
  standin::Clock clock{};
  std::shared_ptr<std::chrono::steady_clock::time_point> time{};
};
