// How a list keeps one item.
#pragma once

#include "runtime/ops/Call.h"

namespace sluice::runtime {

/// A shape whose rank, or any size, may be SLUICE_DYNAMIC.
struct PartialShape {
  /// From a tensor: a vector of sizes, or a scalar for an unknown rank.
  static PartialShape read(const sluice_view &view);
  static PartialShape of(std::span<const int64_t> shape);

  bool isComplete() const;
  /// Takes over what `other` knows. False if the two conflict.
  bool merge(const PartialShape &other);
  std::span<const int64_t> getSizes() const { return {sizes, static_cast<size_t>(std::max(rank, 0))}; }
  Message describe() const;

  int32_t rank = SLUICE_DYNAMIC;
  int64_t sizes[SLUICE_MAX_RANK] = {};
};

/// A tensor on its way into or out of a list. The call holds its buffer.
struct Item {
  void *buffer = nullptr;
  int32_t dtype = 0;
  PartialShape shape;
};

/// In a program for a GPU, items of floats are there, and so are the tensors that they are cut from or joined
/// to.
bool holdsOnGpu(const Call &call, int32_t dtype);
/// A buffer that the call holds, on the device for this type.
inline void *allocateItem(Call &call, int32_t dtype, int64_t bytes) {
  return call.context.allocate(bytes, holdsOnGpu(call, dtype));
}
void copyElements(Call &call, int32_t dtype, void *target, const void *source, int64_t bytes);

/// Lists may have millions of small items, so a slot is small: it holds a few bytes itself, and slots with
/// one shape share it. Strings are copied in and out, since the call's own do not last. A slot is a plain
/// value, whose references its list counts. A function that gives false has failed the call.
class Slot {
public:
  /// False if it is unwritten or cleared. It may still know its shape.
  bool hasValue() const { return storage != Storage::None; }
  int32_t getDType() const { return dtype; }
  PartialShape getShape() const;
  /// Of an item that is a list.
  void *getBuffer() const { return value.buffer; }

  /// It shares the shape of `other` if that is the same.
  bool setShape(Call &call, const PartialShape &newShape, const Slot &other);
  /// Takes over the call's reference to the item's buffer.
  bool put(Call &call, const Item &item, const Slot &other);
  bool get(Call &call, Item &item) const;
  /// `target` is on the device for the item's type.
  bool copyTo(Call &call, void *target) const;

  void retain() const;
  void dropValue(BufferPool &pool);
  void clear(BufferPool &pool);

  bool isWritten = false;
  bool isRead = false;

private:
  enum class Storage : uint8_t { None, Inline, Buffer };

  Storage storage = Storage::None;
  int32_t dtype = 0;
  /// A counted buffer of the rank and the sizes. Null if the rank is unknown.
  int64_t *shape = nullptr;
  union {
    void *buffer;
    char bytes[16];
  } value = {};
};

} // namespace sluice::runtime
