// One live copy of a model: its variables, its threads and its idle contexts.
#pragma once

#include "runtime/core/Container.h"
#include "runtime/core/Job.h"
#include "runtime/core/Resources.h"
#include "runtime/core/Runners.h"
#include "runtime/core/Seed.h"
#include "runtime/core/ThreadPool.h"
#include "runtime/formats/Bundle.h"

namespace sluice::runtime {

inline constexpr int32_t kMostThreads = 1024;

/// While it lives, the variables of an instance are shared with other readers, or with nobody.
class StateLock {
public:
  enum Access : uint8_t { None, Reads, Writes };

  StateLock(sluice_instance &instance, Access access);
  StateLock(const StateLock &) = delete;
  StateLock &operator=(const StateLock &) = delete;
  ~StateLock() { release(); }

  /// For a call that waits. They alternate.
  void release();
  void acquire();

private:
  pthread_rwlock_t &lock;
  Access access;
};

enum class Caller : uint8_t { Host, Runner, Initializer };

} // namespace sluice::runtime

struct sluice_instance {
public:
  static sluice_status create(const sluice_model &model, const sluice_options *options,
                              sluice_instance **result);
  static void destroy(sluice_instance *instance);

  /// Use `create`, which also runs the initializers.
  sluice_instance(const sluice_model &model, const sluice::runtime::Allocator &hostAllocator,
                  const sluice_options &options);
  ~sluice_instance();

  /// Any thread may call. Calls that write no state run side by side.
  sluice_status call(int32_t index, const sluice_tensor *const *inputs, sluice_tensor *const *outputs);
  /// Any thread may call, as `sluice_api::cancel`.
  void cancel();
  /// Empties the variables and runs the initializers. After a failure the variables are as they were.
  sluice_status reset() { return initialize(/*replacesShared=*/true); }
  /// If its container has been reset, brings its first values again.
  sluice_status refresh() { return isOutdated() ? initialize(/*replacesShared=*/false) : SLUICE_OK; }
  bool isOutdated() const { return container && container->resets != resetsSeen; }
  /// Runs an entry whose tensors have been checked, with the lock that it needs.
  sluice_status runLocked(const sluice_entry &entry, sluice::runtime::Caller caller,
                          const sluice_tensor *const *inputs, sluice_tensor *const *outputs);

  int32_t getRank() const { return job ? job->process : 0; }
  bool holds(const sluice_variable &variable) const {
    return variable.process == SLUICE_EACH_PROCESS || variable.process == getRank();
  }
  /// As `Job::conclude`.
  sluice_status conclude(sluice_status own, bool *flag = nullptr) const {
    return job ? job->conclude(own, flag) : own;
  }

  const sluice_model &model;
  const sluice::runtime::Allocator allocator;
  /// Null in a program for the CPU.
  sluice_device *device = nullptr;
  /// Null in a program for one process.
  sluice::runtime::Job *job = nullptr;
  sluice::runtime::Variables variables;
  /// What the last restored checkpoint held beside the variables.
  sluice::runtime::Bundle carried;
  sluice::runtime::ThreadPool threads;
  /// Null if it shares nothing.
  sluice_container *container = nullptr;
  const int64_t timeoutMs;
  const bool sharesAll;
  const bool allowsCapture;
  sluice::runtime::Seed seed;
  sluice::runtime::Resources resources;
  sluice::runtime::Runners runners;
  /// Set by each store to a variable. An executable clears it, to learn whether a failed call has changed
  /// any.
  std::atomic<bool> hasStored = false;
  std::atomic<int64_t> callsStarted = 0;
  /// The host's calls up to this number have been cancelled.
  std::atomic<int64_t> callsCancelled = 0;

private:
  friend class sluice::runtime::StateLock;

  sluice_status openDevices(int32_t gpu);
  sluice_status chooseSeed(int64_t given);
  sluice_status checkCall(int32_t index, const sluice_tensor *const *inputs,
                          sluice_tensor *const *outputs) const;
  sluice_status initialize(bool replacesShared);
  sluice_status run(const sluice_entry &entry, sluice::runtime::Caller caller, int64_t number,
                    sluice::runtime::StateLock &lock, const sluice_tensor *const *inputs,
                    sluice_tensor *const *outputs);
  sluice_context *borrowContext();
  void returnContext(sluice_context *context);

  pthread_mutex_t contextLock = PTHREAD_MUTEX_INITIALIZER;
  sluice_context *contexts = nullptr;
  sluice_context *idleContexts = nullptr;
  int64_t callsEnded = 0;
  std::atomic<int64_t> resetsSeen = -1;
  /// Unless its container's is used. A steady stream of readers must not starve a writer.
  pthread_rwlock_t stateLock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
};
