#include "runtime/core/ThreadPool.h"

#include "runtime/core/Threads.h"

#include "runtime/core/FloatMode.h"

#include <algorithm>
#include <climits>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sluice::runtime {

/// About half a millisecond: longer than most gaps between kernels, and short enough to leave an idle
/// instance idle.
static constexpr int kSpins = 20'000;
static constexpr int64_t kChunksPerShare = 16;

ThreadPool::~ThreadPool() {
  stopping = true;
  announce();
  for (int32_t worker = 1; worker < started; ++worker)
    pthread_join(members[worker].thread, nullptr);
}

/// Threads only add speed, so the pool makes do with those that it gets.
void ThreadPool::startWorkers() {
  started = 1;
  if (!members.reserve(threads))
    return;
  for (int32_t index = 0; index < threads; ++index)
    new (&members[index]) Member{.pool = this};

  auto start = [](void *argument) -> void * {
    auto *member = static_cast<Member *>(argument);
    member->pool->serve(static_cast<int32_t>(member - member->pool->members.data()));
    return nullptr;
  };
  while (started < threads && startThread(members[started].thread, start, &members[started]))
    ++started;
}

void ThreadPool::announce() {
  ++generation;
  if (sleepers > 0)
    syscall(SYS_futex, &generation, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

uint32_t ThreadPool::awaitChange(uint32_t seen) {
  for (int spin = 0; spin < kSpins && generation == seen; ++spin)
    _mm_pause();
  while (generation == seen && !stopping) {
    ++sleepers;
    syscall(SYS_futex, &generation, FUTEX_WAIT_PRIVATE, seen, nullptr, nullptr, 0);
    --sleepers;
  }
  return generation;
}

void ThreadPool::serve(int32_t self) {
  KernelFloatMode mode;
  for (uint32_t seen = 0; !stopping;) {
    seen = awaitChange(seen);
    ++inside;
    if (open && self < shares)
      work(self);
    --inside;
  }
}

static char *prepareScratch(const Job &job, int32_t thread) {
  char *scratch = job.scratch + thread * job.scratchBytes;
  if (job.scratchBytes > 0)
    std::memset(scratch, 0, sizeof(int64_t));
  return scratch;
}

void ThreadPool::work(int32_t self) {
  char *scratch = prepareScratch(job, self);
  for (int32_t step = 0; step < shares; ++step) {
    Member &owner = members[(self + step) % shares];
    while (true) {
      int64_t begin = owner.nextUnit.fetch_add(chunk, std::memory_order_relaxed);
      if (begin >= owner.endUnit)
        break;
      job.kernel(job.arguments, begin, std::min(begin + chunk, owner.endUnit), scratch);
    }
  }
}

void ThreadPool::run(const Job &newJob) {
  if (threads == 1 || newJob.units < 2 * newJob.grain || taken.test_and_set(std::memory_order_acquire)) {
    newJob.kernel(newJob.arguments, 0, newJob.units, prepareScratch(newJob, 0));
    return;
  }
  if (started == 0)
    startWorkers();
  if (started == 1) {
    taken.clear(std::memory_order_release);
    newJob.kernel(newJob.arguments, 0, newJob.units, prepareScratch(newJob, 0));
    return;
  }

  job = newJob;
  shares = static_cast<int32_t>(std::min<int64_t>(started, job.units / job.grain));
  chunk = std::max(job.grain, job.units / (shares * kChunksPerShare));
  for (int32_t share = 0; share < shares; ++share) {
    members[share].nextUnit.store(job.units * share / shares, std::memory_order_relaxed);
    members[share].endUnit = job.units * (share + 1) / shares;
  }
  open = true;
  announce();
  work(0);
  open = false;
  for (int64_t spin = 0; inside > 0; ++spin) {
    if (spin < kSpins)
      _mm_pause();
    else
      sched_yield();
  }
  taken.clear(std::memory_order_release);
}

} // namespace sluice::runtime
