// A queue of items, each a few tensors. It is plain data, so that every model in a container can work on it.
#pragma once

#include "runtime/base/Arena.h"
#include "runtime/base/Error.h"
#include "runtime/base/Threads.h"
#include "runtime/core/QueueKinds.h"
#include "runtime/formats/Wire.h"

#include <span>

namespace sluice::runtime {

/// One tensor of an item. An item's bytes hold, for each: the rank, the sizes and the length of the data, in
/// eight bytes each, and then the data. Each string there follows its length.
struct ItemPart {
  bool read(WireReader &reader);

  int32_t rank = 0;
  int64_t shape[SLUICE_MAX_RANK] = {};
  std::string_view data;
};

class Queue {
public:
  struct Settings {
    QueueOrder order = QueueOrder::Fifo;
    /// Negative for no limit.
    int64_t capacity = -1;
    /// The items that an open queue does not give.
    int64_t kept = 0;
    uint64_t seed = 0;
    uint64_t seed2 = 0;

    bool operator==(const Settings &) const = default;
  };

  /// `layout` has, for each component, its dtype, its rank or -1, and its sizes. Null if memory ran out.
  static Queue *create(const Allocator &allocator, std::string_view name, const Settings &settings,
                       std::span<const int64_t> layout);
  /// Use `create`.
  Queue(const Allocator &allocator, const Settings &settings);
  ~Queue();

  /// These take the mutex themselves.
  void restart(uint64_t newSeed, uint64_t newSeed2);
  /// A dequeue that it then cannot fill gets `status`.
  void close(bool cancelsWaiting, sluice_status status = SLUICE_OUT_OF_RANGE, const char *why = "");
  void wakeAll();
  void save(WireWriter &writer);
  /// Without `commits`, it only checks the bytes.
  sluice_status restore(std::string_view bytes, bool commits);

  /// The caller holds the mutex. The queue takes over, and gives away, memory of its allocator.
  int64_t size() const { return items.size() - first; }
  [[nodiscard]] bool push(std::string_view item) { return items.push(item); }
  std::string_view pop();
  std::string_view peek(int64_t position) const { return items[first + position]; }

  /// Whether the tensors fit the layout. If not, the message says why.
  bool admits(std::string_view item, Message &problem) const;
  void release(std::string_view item) const { allocator.release(const_cast<char *>(item.data())); }

  const Allocator allocator;
  const Settings settings;
  std::string_view name;
  std::span<const int64_t> layout;
  /// Links the queues of a container.
  Queue *next = nullptr;

  /// It guards all that follows.
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t changed = {};
  bool isClosed = false;
  bool cancelsEnqueues = false;
  sluice_status endStatus = SLUICE_OUT_OF_RANGE;
  Message endReason;
  /// The enqueues that have begun, which closing lets finish.
  int64_t enqueues = 0;
  /// One of them has added only some of its items.
  bool isFilling = false;
  /// The items that dequeues wait for. They may exceed the capacity by as many, or a large batch would never
  /// fill.
  int64_t awaited = 0;

private:
  void clear();

  Arena memory;
  Vector<std::string_view> items;
  int64_t first = 0;
  uint64_t seed;
  uint64_t seed2;
  uint64_t wordsDrawn = 0;
};

} // namespace sluice::runtime
