// What one call owns. The functions of sluice_rt.h work on it.
#pragma once

#include "runtime/core/Error.h"
#include "runtime/core/Strings.h"

struct sluice_context {
public:
  explicit sluice_context(sluice_instance &instance);

  /// Runs an entry on tensors that have been checked. After a failure the outputs own what they did before.
  sluice_status run(const sluice_entry &calledEntry, const sluice_tensor *const *inputs,
                    sluice_tensor *const *outputs);

  void fail(sluice_status failure, const sluice::runtime::Message &message);
  /// The allocator has already left its message.
  std::nullptr_t outOfMemory();
  /// Memory that lasts until the next kernel or op asks for some.
  char *getScratch(int64_t bytes);

  /// Makes the call answer for one reference to a counted buffer. Null stands for a failed allocation.
  void *hold(void *buffer);
  /// The reverse: the caller now answers for the reference.
  void *take(void *buffer);

  void *getArena(int64_t index, int64_t bytes);
  bool reserve(const int64_t *sizes, int64_t count);
  void *own(void *buffer, int64_t bytes, int64_t variable);
  void *getOutput(int64_t index, const int64_t *shape);
  void *load(int64_t variable, int64_t *shape);
  bool store(int64_t variable, void *buffer, const int64_t *shape);
  bool launch(sluice_kernel_function *kernel, const void *arguments, int64_t units, int64_t grain,
              int64_t scratchBytes);

  const sluice_entry &getEntry() const { return *entry; }

  sluice_instance &instance;
  sluice::runtime::BufferPool buffers;
  /// The strings that the call makes.
  sluice::runtime::Arena strings;
  /// Links the idle contexts of an instance.
  sluice_context *next = nullptr;

private:
  template <typename T>
  using Block = sluice::runtime::Block<T>;
  template <typename T>
  using Vector = sluice::runtime::Vector<T>;

  bool receive(const sluice_tensor &input, sluice_view &view);
  void *getHostMemory(int64_t index, const int64_t *shape, int64_t bytes);
  void finishOutputs();

  const sluice_entry *entry = nullptr;
  sluice_status status = SLUICE_OK;

  Block<sluice_view> inputViews;
  sluice_tensor *const *hostOutputs = nullptr;
  /// New memory for outputs. The host gets it only if the call succeeds.
  Block<sluice_tensor> freshOutputs;
  /// For an output of strings: the handles, which are exported when the entry has ended.
  Block<sluice_view> stringOutputs;

  Block<char> staticArena;
  Block<char> dynamicArena;
  Block<char> scratch;
  /// One item for each reference to a counted buffer that the call holds.
  Vector<void *> held;
  /// The entries whose buffers the pool has set aside.
  Vector<const sluice_entry *> reserved;
};
