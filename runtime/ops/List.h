// TensorArrays, stacks, tensor lists and optionals. A list is a counted buffer, and so is each of its items.
#pragma once

#include "runtime/ops/Call.h"
#include "runtime/ops/ListKinds.h"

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

struct Item {
  /// Null for a slot that is unwritten or cleared. It may still know its shape.
  void *buffer = nullptr;
  int32_t dtype = 0;
  bool isWritten = false;
  bool isRead = false;
  PartialShape shape;
};

/// A function that gives null or false has failed the call.
struct List {
  /// The call holds the new list.
  static List *create(Call &call, int64_t size);
  static List &getInput(const Call &call, int64_t index) {
    return *static_cast<List *>(call.getInput(index).data);
  }
  /// Input 0, ready to be changed. A list that is a value also becomes output 0.
  static List *edit(Call &call);

  bool resize(Call &call, int64_t newSize);
  /// Takes over the call's reference to the item's buffer.
  bool write(Call &call, int64_t index, Item item);
  /// Writes a copy of the bytes at `data`, and moves on past them.
  bool writeCopy(Call &call, int64_t index, int32_t dtype, const PartialShape &shape, const char *&data);
  /// The link in the chain of gradients that has this source, or its null end.
  List *&findGradient(int64_t wanted);
  /// The call holds the item's buffer. An unwritten item is zeros, if the list or `hint` knows their shape.
  bool read(Call &call, int64_t index, int32_t dtype, const PartialShape &hint, Item &item);

  std::span<Item> getItems() const { return {items, static_cast<size_t>(size)}; }

  Item *items = nullptr;
  int64_t size = 0;
  int64_t capacity = 0;
  /// The most items that may be pushed, or -1.
  int64_t limit = -1;
  int64_t flags = 0;
  PartialShape elementShape;
  /// The gradients of a TensorArray form a chain, each with the number of its source. They may have their
  /// own.
  List *gradient = nullptr;
  List *sibling = nullptr;
  int64_t source = 0;
};

/// In a program for a GPU, items of floats are there, and so are the tensors that they are cut from or joined
/// to.
bool holdsOnGpu(const Call &call, int32_t dtype);
/// A buffer that the call holds, on the device for this type.
inline void *allocateItem(Call &call, int32_t dtype, int64_t bytes) {
  return call.context.allocate(bytes, holdsOnGpu(call, dtype));
}
void copyElements(Call &call, int32_t dtype, void *target, const void *source, int64_t bytes);

/// Replaces `sum`, whose buffer the call does not hold, by its sum with `term`.
bool addItem(Call &call, Item &sum, const Item &term);
/// The call holds the result.
List *addLists(Call &call, const List &a, const List &b);

} // namespace sluice::runtime
