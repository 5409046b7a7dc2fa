// What one call owns. The functions of sluice_rt.h work on it.
#pragma once

#include "runtime/base/Error.h"
#include "runtime/core/Strings.h"

#include <atomic>
#include <ctime>

namespace sluice::runtime {
class Job;
class StateLock;
enum class Caller : uint8_t;
} // namespace sluice::runtime

struct sluice_context {
public:
  explicit sluice_context(sluice_instance &instance);
  ~sluice_context();

  /// Runs an entry on tensors that have been checked. After a failure the outputs own what they did before.
  sluice_status run(const sluice_entry &calledEntry, const sluice_tensor *const *inputs,
                    sluice_tensor *const *outputs);

  void fail(sluice_status failure, const sluice::runtime::Message &message);
  bool isOk() const { return status == SLUICE_OK; }
  /// For a failure that has already left its message.
  void setStatus(sluice_status failure) { status = failure; }
  /// The allocator has already left its message.
  std::nullptr_t outOfMemory();
  /// Memory that lasts until the next kernel or op asks for some.
  char *getScratch(int64_t bytes);

  /// Makes the call answer for one reference to a counted buffer. Null stands for a failed allocation.
  void *hold(void *buffer);
  /// The reverse: the caller now answers for the reference.
  void *take(void *buffer);

  /// A counted buffer that the call holds.
  void *allocate(int64_t bytes, bool onGpu);
  void *getArena(int64_t index, int64_t bytes);
  bool reserve(const int64_t *sizes, int64_t count);
  void *own(void *buffer, int64_t bytes, int64_t kept, int64_t variable);
  void *getOutput(int64_t index, const int64_t *shape);
  void *load(int64_t variable, int64_t *shape);
  bool store(int64_t variable, void *buffer, const int64_t *shape);
  bool launch(sluice_kernel_function *kernel, const void *arguments, int64_t units, int64_t grain,
              int64_t scratchBytes);

  /// Between calls: frees memory that those since the last time have had little or no use for.
  void trim();

  const sluice_entry &getEntry() const { return *entry; }
  const sluice_tensor &getHostInput(int64_t index) const { return *hostInputs[index]; }

  bool isCancelled() const;
  /// As `sluice_rt_poll`.
  bool poll();

  /// Generated code reads it at the start of the context.
  std::atomic<int64_t> isAlert = 0;
  sluice_instance &instance;
  sluice::runtime::BufferPool buffers;
  /// The strings that the call makes.
  sluice::runtime::Arena strings;
  /// Where a loop keeps the strings that it still needs, while it frees the others.
  sluice::runtime::Arena survivingStrings;
  /// Null in a program for the CPU.
  sluice::runtime::Stream *stream = nullptr;
  /// Null unless the other processes take part in the call.
  sluice::runtime::Job *job = nullptr;
  /// These link all the contexts of an instance, and its idle ones.
  sluice_context *next = nullptr;
  sluice_context *nextIdle = nullptr;
  /// How many calls the instance had ended when this context was last used.
  int64_t idleSince = 0;

  /// What an op needs to wait. The time is only set if the instance has a timeout.
  sluice::runtime::Caller caller = {};
  sluice::runtime::StateLock *lock = nullptr;
  timespec startTime = {};

  /// Which of the host's calls this is, from 1. It is 0 for any other.
  int64_t number = 0;
  /// For the ops that debug: the iteration of each open loop.
  sluice::runtime::Vector<int64_t> iterations;
  /// For the outputs whose rank varies.
  struct OutputRank {
    int32_t output;
    int32_t rank;
  };
  sluice::runtime::Vector<OutputRank> outputRanks;

private:
  template <typename T>
  using Block = sluice::runtime::Block<T>;
  template <typename T>
  using Vector = sluice::runtime::Vector<T>;

  /// An output that its kernel cannot write where the host wants it.
  struct Delivery {
    void *target;
    void *source;
    int64_t bytes;
    sluice::runtime::Direction direction;
  };

  /// Memory that one call leaves for the next.
  class Region {
  public:
    explicit Region(const sluice::runtime::Allocator &allocator) : memory(allocator) {}

    /// Null if memory ran out.
    char *reserve(int64_t bytes);
    void trim();

  private:
    Block<char> memory;
    sluice::runtime::Demand demand;
  };

  bool start(const sluice_entry_info &info);
  void receive(const sluice_tensor &input, bool onGpu, sluice_view &view);
  bool receiveStrings(const sluice_tensor &input, sluice_view &view);
  /// Whether the entry reads or writes a tensor on the GPU. The outputs are numbered after the inputs.
  bool usesOnGpu(int64_t tensor) const { return entry->on_gpu && entry->on_gpu[tensor]; }
  void *getHostMemory(int64_t index, const int64_t *shape, int64_t bytes);
  void finishOutputs();

  const sluice_entry *entry = nullptr;
  sluice_status status = SLUICE_OK;

  Block<sluice_view> inputViews;
  const sluice_tensor *const *hostInputs = nullptr;
  sluice_tensor *const *hostOutputs = nullptr;
  /// New memory for outputs. The host gets it only if the call succeeds.
  Block<sluice_tensor> freshOutputs;
  /// For an output of strings: the handles, which are exported when the entry has ended.
  Block<sluice_view> stringOutputs;
  Vector<Delivery> deliveries;

  Region staticArena;
  Region dynamicArena;
  Region scratch;
  int64_t calls = 0;
  /// One item for each reference to a counted buffer that the call holds.
  Vector<void *> held;
  /// The entries whose buffers the pool has set aside.
  Vector<const sluice_entry *> reserved;
};
