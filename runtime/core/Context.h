// What one call owns. The functions of sluice_rt.h work on it.
#pragma once

#include "runtime/core/Buffers.h"
#include "runtime/core/Error.h"
#include "sluice_rt.h"

struct sluice_context {
public:
  explicit sluice_context(sluice_instance &instance);

  /// Runs an entry on tensors that have been checked. After a failure the outputs own what they did before.
  sluice_status run(const sluice_entry &calledEntry, const sluice_tensor *const *inputs,
                    sluice_tensor *const *outputs);

  void fail(sluice_status failure, const sluice::runtime::Message &message);
  /// Memory that lasts until the next kernel or op asks for some.
  char *getScratch(int64_t bytes);

  void *getArena(int64_t index, int64_t bytes);
  void *allocate(int64_t bytes);
  void release(void *buffer);
  void *getOutput(int64_t index, const int64_t *shape);
  void *load(int64_t variable, int64_t *shape);
  void store(int64_t variable, void *buffer, const int64_t *shape);
  bool launch(sluice_kernel_function *kernel, const void *arguments, int64_t units, int64_t grain,
              int64_t scratchBytes);

  const sluice_entry &getEntry() const { return *entry; }

  /// Links the idle contexts of an instance.
  sluice_context *next = nullptr;

private:
  template <typename T>
  using Block = sluice::runtime::Block<T>;

  bool canHoldAnother();
  std::nullptr_t outOfMemory();
  void finishOutputs();

  sluice_instance &instance;
  const sluice_entry *entry = nullptr;
  sluice_status status = SLUICE_OK;

  Block<sluice_view> inputViews;
  sluice_tensor *const *hostOutputs = nullptr;
  /// New memory for outputs. The host gets it only if the call succeeds.
  Block<sluice_tensor> freshOutputs;

  Block<char> staticArena;
  Block<char> dynamicArena;
  Block<char> scratch;
  sluice::runtime::BufferPool buffers;
  /// One item for each reference to a counted buffer that the call holds.
  Block<void *> held;
  int64_t heldCount = 0;
};
