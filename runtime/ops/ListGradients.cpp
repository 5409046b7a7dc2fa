// The ops on the cotangent of a list. Its items are flat, and a slot that is unwritten or past its end is
// zeros.
#include "runtime/ops/List.h"

#include <numeric>

using namespace sluice::runtime;

/// Takes a list that changes in place, and the number of a gradient. Gives that gradient's cotangent for it.
SLUICE_OP(list_shadow) {
  // The sources of a graph's own gradients are hashes.
  int64_t source = INT64_MIN + call.integer(1);
  List *&link = List::getInput(call, 0).findGradient(source);
  if (!link) {
    List *shadow = List::create(call, 0);
    if (!shadow)
      return false;
    shadow->flags = kChangesInPlace | kGrows | kAccumulates;
    shadow->source = source;
    link = static_cast<List *>(call.context.take(shadow));
  }
  return call.give(0, sluice_rt_retain(&call.context, link), {});
}

/// Takes a tensor, indices, and the number of its elements that are added to each of those slots.
SLUICE_OP(list_accumulate) {
  List *list = List::edit(call);
  const auto *data = static_cast<const char *>(call.getInput(1).data);
  const int64_t *count = call.input<int64_t>(3).data();
  return list && std::ranges::all_of(call.input<int64_t>(2), [&](int64_t index) {
           return list->writeCopy(call, index, call.getInput(1).dtype, PartialShape::of({count++, 1}), data);
         });
}

/// Takes indices, and the number of elements in each of those slots. Gives them all as one vector.
SLUICE_OP(list_extract) {
  const List &list = List::getInput(call, 0);
  std::span<const int64_t> indices = call.input<int64_t>(1);
  std::span<const int64_t> counts = call.input<int64_t>(2);
  int32_t dtype = call.getOutput(0).dtype;
  int64_t total = std::reduce(counts.begin(), counts.end());
  void *joined = allocateItem(call, dtype, countBytes(dtype, &total, 1));
  if (!call.give(0, joined, {&total, 1}))
    return false;
  auto *data = static_cast<char *>(getData(joined));
  for (size_t position = 0; position < indices.size(); ++position) {
    int64_t index = indices[position];
    const Slot *item =
        index >= 0 && index < list.size && list.slots[index].hasValue() ? &list.slots[index] : nullptr;
    if (item && (item->getDType() != dtype || item->getShape().sizes[0] != counts[position]))
      return call.fail(SLUICE_INVALID_ARGUMENT,
                       "an item has been read with another type or size than it was written with");
    int64_t bytes = counts[position] * getDTypeBytes(dtype);
    if (item)
      item->copyTo(call, data);
    else if (holdsOnGpu(call, dtype))
      call.context.stream->clear(data, bytes);
    else
      std::memset(data, 0, bytes);
    data += bytes;
  }
  return call.context.isOk();
}

/// Takes the indices of the slots that become zeros.
SLUICE_OP(list_clear) {
  List *list = List::edit(call);
  if (!list)
    return false;
  for (int64_t index : call.input<int64_t>(1))
    if (index >= 0 && index < list->size && list->slots[index].hasValue())
      list->slots[index].clear(call.context.buffers);
  return true;
}
