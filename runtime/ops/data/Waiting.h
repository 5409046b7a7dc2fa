// Puts items into queues and takes them out, waiting for other calls where that is needed.
#pragma once

#include "runtime/core/Instance.h"
#include "runtime/ops/Call.h"

namespace sluice::runtime {

/// Items that belong to no queue.
struct Items : Vector<std::string_view> {
  explicit Items(const Allocator &allocator) : Vector(allocator), allocator(allocator) {}
  ~Items() {
    for (std::string_view item : *this)
      allocator.release(const_cast<char *>(item.data()));
  }

  const Allocator &allocator;
};

/// From its first wait until it ends, the call lets go of the variables, so that others can run. It must
/// outlive any mutex that the op takes. A method that gives false has failed the call.
class Waiter {
public:
  explicit Waiter(Call &call) : call(call) {}
  Waiter(const Waiter &) = delete;
  Waiter &operator=(const Waiter &) = delete;
  ~Waiter();

  void letGo();

  /// The items that the queue has taken over become empty.
  bool enqueue(Queue &queue, Items &items, bool overfills);
  /// `flags` are QueueFlags. With kMayEnd, the end of the queue is no error, and adds no item.
  bool dequeue(Queue &queue, int64_t count, int64_t flags, Items &items);

private:
  bool addAll(Queue &queue, Items &items, bool overfills);
  bool awaitItems(Queue &queue, int64_t count);
  /// The caller holds the queue's mutex, and has to look again afterwards.
  bool wait(Queue &queue, const char *state);
  bool isStopping() const;

  Call &call;
  bool hasLetGo = false;
};

/// The queue or the reader that an input names.
inline const Resources::Entry &getResource(const Call &call, int64_t input) {
  return *call.context.instance.resources.find(call.input<StringHandle>(input).front());
}

} // namespace sluice::runtime
