// What the compiler tells the runtime about queues and readers.
#pragma once

#include <cstdint>

namespace sluice::runtime {

enum class QueueOrder : uint8_t {
  Fifo,
  /// A random item leaves, and the last one takes its place.
  Shuffled,
  /// A random item leaves, and the first one takes its place, as in `tf.data`.
  Sampled,
};

enum QueueFlags : uint8_t {
  /// The tensors have a row for each item.
  kMany = 1,
  /// An enqueue does not wait for room.
  kOverfills = 2,
  /// A dequeue takes fewer items from a closed queue, if that has any.
  kUpTo = 4,
  /// The items of a batch may differ in size, and are padded.
  kPads = 8,
  /// At the end of its files, a reader gives no records instead of an error.
  kMayEnd = 16,
};

enum class RecordFormat : uint8_t { Names, WholeFiles, Lines, FixedLength, TfRecords };

} // namespace sluice::runtime
