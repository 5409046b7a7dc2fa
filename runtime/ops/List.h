// TensorArrays, stacks, tensor lists and optionals. A list is a counted buffer.
#pragma once

#include "runtime/ops/ListKinds.h"
#include "runtime/ops/ListSlot.h"

namespace sluice::runtime {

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
  bool write(Call &call, int64_t index, const Item &item);
  /// Writes a copy of the bytes at `data`, and moves on past them.
  bool writeCopy(Call &call, int64_t index, int32_t dtype, const PartialShape &shape, const char *&data);
  /// The link in the chain of gradients that has this source, or its null end.
  List *&findGradient(int64_t wanted);
  /// The call holds the item's buffer. An unwritten item is zeros, if the list or `hint` knows their shape.
  bool read(Call &call, int64_t index, int32_t dtype, const PartialShape &hint, Item &item);

  /// Replaces an item by its sum with that of `term`. One without a value stands for zeros.
  bool add(Call &call, int64_t index, const Slot &term);
  /// For a slot that is about to get a shape: one that probably has it.
  const Slot &getNeighbour(int64_t index) const;

  std::span<Slot> getSlots() const { return {slots, static_cast<size_t>(size)}; }

  Slot *slots = nullptr;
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

/// The call holds the result.
List *addLists(Call &call, const List &a, const List &b);

} // namespace sluice::runtime
