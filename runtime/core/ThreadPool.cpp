#include "runtime/core/ThreadPool.h"

#include "runtime/base/Threads.h"

#include "runtime/platform/FloatMode.h"

#include <algorithm>
#include <climits>
#include <ctime>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace sluice::runtime {

/// A thread that waits spins for some microseconds, and then offers its processor to any thread that has
/// work.
static constexpr int kPausesInRound = 128;
/// About half a millisecond: longer than most gaps between kernels, and short enough to leave an idle
/// instance idle.
static constexpr int kRoundsBeforeSleep = 160;
/// The caller mostly waits for a chunk that is nearly done, and may not get its processor back for long.
static constexpr int kRoundsBeforeCallerYields = 16;
static constexpr int64_t kChunksPerShare = 16;
/// A longer task always gains by more threads.
static constexpr int64_t kMostGrainsOnTrial = 12;

/// So that a child gets workers of its own, also if the parent's were spinning at the fork.
static constexpr uint32_t kTasksBetweenForkChecks = 256;

ThreadPool::~ThreadPool() {
  forgetWorkersIfForked();
  stopping = true;
  announce();
  for (int32_t worker = 1; worker < started; ++worker)
    pthread_join(members[worker].thread, nullptr);
}

/// Asking costs a system call, so it is done only where one is due anyway. Until then a child does the shares
/// of its missing workers like those of late ones.
void ThreadPool::forgetWorkersIfForked() {
  if (started == 0 || process == getpid())
    return;
  started = 0;
  sleepers = 0;
  inside = 0;
}

/// Threads only add speed, so the pool makes do with those that it gets.
void ThreadPool::startWorkers() {
  started = 1;
  process = getpid();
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

/// Returns whether `isDone` has come true in one round.
static bool spinUntil(auto isDone) {
  for (int pause = 0; pause < kPausesInRound; ++pause) {
    if (isDone())
      return true;
#ifdef __x86_64__
    _mm_pause();
#else
    // `yield` takes no time on most cores.
    asm volatile("isb");
#endif
  }
  return false;
}

uint32_t ThreadPool::awaitChange(uint32_t seen) {
  for (int round = 0; round < kRoundsBeforeSleep && !spinUntil([&] { return generation != seen; }); ++round)
    sched_yield();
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

static char *prepareScratch(const Task &task, int32_t thread) {
  char *scratch = task.scratch + thread * task.scratchBytes;
  if (task.scratchBytes > 0)
    std::memset(scratch, 0, sizeof(int64_t));
  return scratch;
}

void ThreadPool::work(int32_t self) {
  char *scratch = prepareScratch(task, self);
  for (int32_t step = 0; step < shares; ++step) {
    Member &owner = members[(self + step) % shares];
    while (true) {
      int64_t begin = owner.nextUnit.fetch_add(chunk, std::memory_order_relaxed);
      if (begin >= owner.endUnit)
        break;
      task.kernel(task.arguments, begin, std::min(begin + chunk, owner.endUnit), scratch);
    }
  }
}

static void runAlone(const Task &task) {
  task.kernel(task.arguments, 0, task.units, prepareScratch(task, 0));
}

void ThreadPool::share(const Task &newTask) {
  if (sleepers > 0 || generation % kTasksBetweenForkChecks == 0)
    forgetWorkersIfForked();
  if (started == 0)
    startWorkers();
  if (started == 1)
    return runAlone(newTask);

  task = newTask;
  shares = static_cast<int32_t>(std::min<int64_t>(started, task.units / task.grain));
  chunk = std::max(task.grain, task.units / (shares * kChunksPerShare));
  for (int32_t share = 0; share < shares; ++share) {
    members[share].nextUnit.store(task.units * share / shares, std::memory_order_relaxed);
    members[share].endUnit = task.units * (share + 1) / shares;
  }
  open = true;
  announce();
  work(0);
  open = false;
  for (int64_t round = 0; !spinUntil([&] { return inside == 0; }); ++round) {
    if (round < kRoundsBeforeCallerYields)
      continue;
    forgetWorkersIfForked();
    sched_yield();
  }
}

static int64_t readNanoseconds() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void ThreadPool::run(const Task &newTask) {
  int64_t grains = newTask.units / newTask.grain;
  if (threads == 1 || grains < 2 || taken.test_and_set(std::memory_order_acquire))
    return runAlone(newTask);
  if (grains > kMostGrainsOnTrial) {
    share(newTask);
  } else {
    int64_t start = readNanoseconds();
    if (trials.shares())
      share(newTask);
    else
      runAlone(newTask);
    trials.record(grains, readNanoseconds() - start);
  }
  taken.clear(std::memory_order_release);
}

} // namespace sluice::runtime
