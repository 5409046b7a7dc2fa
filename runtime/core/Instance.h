// One live copy of a model: its variables, its threads and its idle contexts.
#pragma once

#include "runtime/checkpoint/Bundle.h"
#include "runtime/core/ThreadPool.h"
#include "runtime/core/Variables.h"

namespace sluice::runtime {

inline constexpr int32_t kMostThreads = 1024;

/// While it lives, the variables of an instance are shared with other readers, or with nobody.
class StateLock {
public:
  enum Access : uint8_t { None, Reads, Writes };

  StateLock(sluice_instance &instance, Access access);
  StateLock(const StateLock &) = delete;
  StateLock &operator=(const StateLock &) = delete;
  ~StateLock();

private:
  pthread_rwlock_t *lock;
};

} // namespace sluice::runtime

struct sluice_instance {
public:
  static sluice_status create(const sluice_model &model, const sluice_options *options,
                              sluice_instance **result);
  static void destroy(sluice_instance *instance);

  /// Use `create`, which also runs the initializers.
  sluice_instance(const sluice_model &model, const sluice::runtime::Allocator &hostAllocator,
                  int32_t threads);
  ~sluice_instance();

  /// Any thread may call. Calls that write no state run side by side.
  sluice_status call(int32_t index, const sluice_tensor *const *inputs, sluice_tensor *const *outputs);
  /// Empties the variables and runs the initializers. After a failure the variables are as they were.
  sluice_status reset();

  const sluice_model &model;
  const sluice::runtime::Allocator allocator;
  /// Null in a program for the CPU.
  sluice_device *device = nullptr;
  sluice::runtime::Variables variables;
  /// What the last restored checkpoint held beside the variables.
  sluice::runtime::Bundle carried;
  sluice::runtime::ThreadPool threads;

private:
  friend class sluice::runtime::StateLock;

  sluice_status run(const sluice_entry &entry, const sluice_tensor *const *inputs,
                    sluice_tensor *const *outputs);
  sluice_context *borrowContext();
  void returnContext(sluice_context *context);

  pthread_mutex_t contextLock = PTHREAD_MUTEX_INITIALIZER;
  sluice_context *idleContexts = nullptr;
  /// A steady stream of readers must not starve a writer.
  pthread_rwlock_t stateLock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
};
