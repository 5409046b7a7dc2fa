// One live copy of a model: its variables, its threads and its idle contexts.
#pragma once

#include "runtime/core/ThreadPool.h"
#include "sluice_rt.h"

namespace sluice::runtime {

inline constexpr int32_t kMostThreads = 1024;

struct Variable {
  /// A counted buffer, or null until the first store.
  void *buffer;
  int64_t shape[SLUICE_MAX_RANK];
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

  const sluice_model &model;
  const sluice::runtime::Allocator allocator;
  sluice::runtime::Block<sluice::runtime::Variable> variables;
  sluice::runtime::ThreadPool threads;

private:
  sluice_status initialize();
  sluice_status run(const sluice_entry &entry, const sluice_tensor *const *inputs,
                    sluice_tensor *const *outputs);
  sluice_context *borrowContext();
  void returnContext(sluice_context *context);

  pthread_mutex_t contextLock = PTHREAD_MUTEX_INITIALIZER;
  sluice_context *idleContexts = nullptr;
  /// A steady stream of readers must not starve a writer.
  pthread_rwlock_t stateLock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
};
