// Spreads the units of one kernel over threads.
#pragma once

#include "runtime/base/Memory.h"
#include "runtime/core/SharingTrials.h"
#include "sluice_rt.h"

#include <atomic>
#include <pthread.h>
#include <sys/types.h>

namespace sluice::runtime {

struct Task {
  sluice_kernel_function *kernel;
  const void *arguments;
  int64_t units;
  int64_t grain;
  /// Room for `scratchBytes` for each thread of the pool. Each thread's first word is cleared.
  char *scratch;
  int64_t scratchBytes;
};

/// Each thread starts on its own stretch of the units, which keeps data in its cache from one kernel to the
/// next, and then helps the others. A unit's result never depends on who computes it.
class ThreadPool {
public:
  /// `threads` counts the caller. Workers start with the first task that is worth splitting.
  ThreadPool(int32_t threads, const Allocator &allocator) : threads(threads), members(allocator) {}
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;
  ~ThreadPool();

  int32_t size() const { return threads; }

  /// Returns when all units are done. While another call has the workers, the caller does all the work.
  void run(const Task &newTask);

private:
  struct alignas(kAlignment) Member {
    std::atomic<int64_t> nextUnit;
    int64_t endUnit;
    ThreadPool *pool;
    pthread_t thread;
  };

  void forgetWorkersIfForked();
  void startWorkers();
  void serve(int32_t self);
  uint32_t awaitChange(uint32_t seen);
  void announce();
  void work(int32_t self);
  void share(const Task &newTask);

  const int32_t threads;
  Block<Member> members;
  /// The caller and the workers that could be started; 0 before the first attempt.
  int32_t started = 0;
  /// That has started them.
  pid_t process = 0;
  std::atomic_flag taken;
  SharingTrials trials;

  Task task{};
  int32_t shares = 0;
  int64_t chunk = 0;

  /// Changes with each task. Workers spin on it, then sleep on it.
  alignas(kAlignment) std::atomic<uint32_t> generation = 0;
  std::atomic<bool> open = false;
  std::atomic<bool> stopping = false;
  std::atomic<int32_t> sleepers = 0;
  /// Workers that may be reading `task`. The caller waits only for these, never for one that is late.
  alignas(kAlignment) std::atomic<int32_t> inside = 0;
};

} // namespace sluice::runtime
