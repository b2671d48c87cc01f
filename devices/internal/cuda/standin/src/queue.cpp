#include "queue.h"

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <thread>

#include "memory.h"
#include "report.h"

namespace standin {

std::mutex driver_mutex;

void Clock::set(size_t stream, unsigned tick) {
  ticks.resize(std::max(ticks.size(), stream + 1));
  ticks[stream] = tick;
}

void Clock::join(const Clock& other) {
  for (size_t s = 0; s < other.ticks.size(); s++) set(s, std::max((*this)[s], other[s]));
}

bool Clock::covers(const Clock& other) const {
  for (size_t s = 0; s < other.ticks.size(); s++) {
    if (other[s] > (*this)[s]) return false;
  }
  return true;
}

namespace {

// Never destroyed, because the worker waits on it until the process ends.
auto& changed = *new std::condition_variable_any;

Clock host, submitted, done;
std::map<size_t, std::deque<Job>> queues;  // none is empty
std::vector<const Clock*> awaited;

bool can_run(const Job& job) {
  Clock after = done;
  after.set(job.stream, done[job.stream] + 1);
  const auto needs_job = [&](const Clock* clock) { return (*clock)[job.stream] > done[job.stream]; };
  return after.covers(job.clock) && (!setting("hold", 0) || std::any_of(awaited.begin(), awaited.end(), needs_job));
}

// Takes streams in turn, so that none starves.
std::optional<Job> take_job() {
  static size_t last = 0;
  auto queue = queues.upper_bound(last);
  for (size_t tried = 0; tried < queues.size(); tried++, ++queue) {
    if (queue == queues.end()) queue = queues.begin();
    if (!can_run(queue->second.front())) continue;
    Job job = std::move(queue->second.front());
    queue->second.pop_front();
    if (queue->second.empty()) queues.erase(queue);
    last = job.stream;
    return job;
  }
  return std::nullopt;
}

std::optional<Failure> run(const Job& job) {
  for (const Work& work : *job.works) {
    if (work.kind != Work::kOther) count("launches");
    try {
      watch(job);
      work.run();
    } catch (const Failure& failure) {
      return Failure{failure.status, failure.finding.empty() ? "" : work.name + ": " + failure.finding};
    }
  }
  return std::nullopt;
}

void serve() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);  // the program's handlers expect one of its own threads
  std::unique_lock lock(driver_mutex);
  for (;;) {
    std::optional<Job> job;
    changed.wait(lock, [&] { return (job = take_job()).has_value(); });
    if (job->context->error == CUDA_SUCCESS) {
      lock.unlock();
      const auto failure = run(*job);
      lock.lock();
      if (failure) fault(job->context, *failure);
    }
    done.set(job->stream, job->clock[job->stream]);
    changed.notify_all();
  }
}

void await(const Clock& clock) {
  awaited.push_back(&clock);
  changed.notify_all();
  changed.wait(driver_mutex, [&] { return done.covers(clock); });
  awaited.erase(std::find(awaited.begin(), awaited.end(), &clock));
}

}  // namespace

const Clock& host_clock() { return host; }

void submit(CUstream stream, Work work) {
  if (stream->capture) {
    stream->capture->push_back(std::move(work));
  } else {
    submit(stream, std::make_shared<const std::vector<Work>>(1, std::move(work)));
  }
}

void submit(CUstream stream, std::shared_ptr<const std::vector<Work>> works) {
  static std::once_flag started;
  std::call_once(started, [] { std::thread(serve).detach(); });
  stream->clock.join(host);
  stream->clock.set(stream->number, stream->clock[stream->number] + 1);
  submitted.join(stream->clock);
  queues[stream->number].push_back({stream->context, stream->number, stream->clock, std::move(works)});
  changed.notify_all();
}

void synchronize(const Clock& clock) {
  const Clock reached = clock;  // another thread may record over it meanwhile
  await(reached);
  host.join(reached);
  check_uploads();
}

void drain() { await(Clock(submitted)); }

void fault(CUcontext context, const Failure& failure) {
  if (!failure.finding.empty()) find(failure.finding);
  context->error = failure.status;
}

}  // namespace standin
