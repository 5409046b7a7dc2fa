#include "runtime/core/ThreadPool.h"

#include <gtest/gtest.h>
#include <thread>

using namespace sluice::runtime;

/// Runs jobs of many sizes, and returns whether each ran each of its units once.
static bool countsEveryUnitOnce(ThreadPool &pool) {
  constexpr int64_t kScratchBytes = 64;
  std::vector<char> scratch(kScratchBytes * pool.size());
  for (int64_t units = 1; units < 600; units += 7) {
    std::vector<int> counts(units);
    auto count = [](const void *arguments, int64_t begin, int64_t end, void *own) {
      // Going through the scratch memory shows if two threads share it.
      auto *unit = static_cast<volatile int64_t *>(own);
      for (*unit = begin; *unit < end; *unit = *unit + 1)
        ++(*static_cast<std::vector<int> *>(const_cast<void *>(arguments)))[*unit];
    };
    pool.run({count, &counts, units, 1 + units % 5, scratch.data(), kScratchBytes});
    if (counts != std::vector(units, 1))
      return false;
  }
  return true;
}

TEST(ThreadPool, RunsEveryUnitOnce) {
  Allocator allocator;
  for (int32_t threads : {1, 2, 5}) {
    ThreadPool pool(threads, allocator);
    EXPECT_TRUE(countsEveryUnitOnce(pool)) << threads;
  }
}

TEST(ThreadPool, TakesJobsFromSeveralCallers) {
  Allocator allocator;
  ThreadPool pool(3, allocator);
  std::array<std::jthread, 4> callers;
  for (std::jthread &caller : callers)
    caller = std::jthread([&] { EXPECT_TRUE(countsEveryUnitOnce(pool)); });
}

TEST(ThreadPool, WakesWorkersThatSleep) {
  Allocator allocator;
  ThreadPool pool(2, allocator);
  for (int round = 0; round < 3; ++round) {
    // Neither unit ends before both have begun, so the task needs the worker.
    std::atomic<int> begun = 0;
    auto meet = [](const void *arguments, int64_t, int64_t, void *) {
      auto &count = *static_cast<std::atomic<int> *>(const_cast<void *>(arguments));
      for (++count; count < 2;)
        std::this_thread::yield();
    };
    pool.run({meet, &begun, 2, 1, nullptr, 0});
    EXPECT_EQ(begun, 2);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}
