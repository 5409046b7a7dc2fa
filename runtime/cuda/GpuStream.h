// What one context has on the GPU: its commands, its arenas, and pinned memory for its copies.
#pragma once

#include "runtime/core/Context.h"
#include "runtime/cuda/Commands.h"
#include "runtime/cuda/Plans.h"

#include <initializer_list>

namespace sluice::runtime::cuda {

sluice_status openCublas();
sluice_status openCudnn();

/// What a library keeps for a stream.
class Attachment {
public:
  virtual void destroy() = 0;

protected:
  ~Attachment() = default;
};

/// A parameter of a kernel.
struct Word {
  Word(int64_t number) : value(number) {}
  Word(const void *address) : value(std::bit_cast<int64_t>(address)) {}

  int64_t value;
};

class GpuStream final : public Stream {
public:
  enum Region : uint8_t { StaticArena, DynamicArena, Scratch, Workspace, RegionCount };

  GpuStream(Gpu &gpu, sluice_context &context);
  ~GpuStream();

  static GpuStream &of(sluice_context &context) { return *static_cast<GpuStream *>(context.stream); }

  void start() override;
  void finish() override;
  void borrow(const void *address) override;
  void copy(void *target, const void *source, int64_t bytes, Direction direction) override;
  void clear(void *target, int64_t bytes) override;
  void add(void *sum, const void *a, const void *b, int64_t count, int32_t dtype) override;
  void wait() override;
  void trim() override;
  void destroy() override { allocator.destroy(this); }

  /// Grows a region to `bytes`. Its contents are then undefined.
  void *reserve(Region region, int64_t bytes);

  /// `kernel` must be a constant string.
  void launch(const char *kernel, int64_t blocks, int64_t threads, std::span<const int64_t> arguments);
  void launch(const char *kernel, int64_t blocks, int64_t threads, std::initializer_list<Word> arguments);
  /// For one of the runtime's kernels that has a thread for each of `count` things.
  void launchForEach(const char *kernel, int64_t count, std::initializer_list<Word> arguments);

  template <typename Fixed>
  void record(const Commands::Kind &kind, const Fixed &fixed, std::span<const int64_t> rest = {}) {
    if (context.isOk())
      report(commands.add(kind, fixed, rest));
  }
  /// Fails the call, unless `status` is success. Gives whether the call goes on.
  bool report(sluice_status status);

  /// The plan for `key`, which is made if it is new. Null after a failure.
  template <typename Plan, typename... Arguments>
  Plan *getPlan(Plans<Plan> &plans, std::string_view key, Arguments... arguments) {
    if (Plan *known = plans.find(key))
      return known;
    if (plans.isFull()) {
      wait();
      commands.forgetGraphs();
      plans.clear();
    }
    Plan *plan = allocator.create<Plan>(key, arguments...);
    if (plan && !report(plan->prepare())) {
      allocator.destroy(plan);
      return nullptr;
    }
    return plan && plans.add(plan) ? plan : context.outOfMemory();
  }

  Gpu &gpu;
  sluice_context &context;
  const Allocator &allocator;
  Attachment *cublas = nullptr;
  Attachment *cudnn = nullptr;

private:
  struct Memory {
    char *data = nullptr;
    int64_t bytes = 0;
  };

  /// The end of a copy to the host, from the pinned memory.
  struct Arrival {
    void *target;
    const char *staged;
    int64_t bytes;
  };

  char *stage(int64_t bytes);
  void copyOnHost(void *target, const void *source, int64_t bytes);

  Commands commands;
  Memory regions[RegionCount];
  Demand demands[RegionCount];
  Memory pinned;
  int64_t pinnedInUse = 0;
  Vector<Arrival> arrivals;
};

} // namespace sluice::runtime::cuda
