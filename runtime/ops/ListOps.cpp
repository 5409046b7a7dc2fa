// The ops on lists. The list is input 0, and an op that changes one which is a value gives it as output 0.
// An op owns the reference to an item that it is given. A `hint` is a partial shape for unwritten items.
#include "runtime/ops/List.h"

#include <cinttypes>

using namespace sluice::runtime;

static Item getItem(const Call &call, int64_t input) {
  const sluice_view &view = call.getInput(input);
  return {.buffer = view.data, .dtype = view.dtype, .shape = PartialShape::of(getShape(view))};
}

/// Takes the size, the ListFlags, the limit for pushes and the element shape.
SLUICE_OP(list_new) {
  List *list = List::create(call, call.integer(0));
  if (!list)
    return false;
  list->flags = call.integer(1);
  list->limit = call.integer(2);
  list->elementShape = PartialShape::read(call.getInput(3));
  return call.give(0, list, {});
}

SLUICE_OP(list_size) {
  call.output<int64_t>(0).front() = List::getInput(call, 0).size;
  return true;
}

/// Gives the declared sizes, or -1 for each if the declared rank is not the output's length.
SLUICE_OP(list_element_shape) {
  std::span<const int64_t> declared = List::getInput(call, 0).elementShape.getSizes();
  std::span<int64_t> sizes = call.output<int64_t>(0);
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = declared.size() == sizes.size() ? declared[axis] : SLUICE_DYNAMIC;
  return true;
}

/// Takes an index, and the rank to give if there is no such item or it has no shape.
SLUICE_OP(list_item_rank) {
  const List &list = List::getInput(call, 0);
  int64_t index = call.integer(1);
  int32_t rank = index >= 0 && index < list.size ? list.slots[index].getShape().rank : SLUICE_DYNAMIC;
  call.output<int64_t>(0).front() = rank == SLUICE_DYNAMIC ? call.integer(2) : rank;
  return true;
}

/// Takes the new size.
SLUICE_OP(list_resize) {
  List *list = List::edit(call);
  return list && list->resize(call, call.integer(1));
}

/// Takes the item and its index.
SLUICE_OP(list_set) {
  List *list = List::edit(call);
  return list && list->write(call, call.integer(2), getItem(call, 1));
}

/// Takes the item.
SLUICE_OP(list_push) {
  List *list = List::edit(call);
  if (list && list->limit >= 0 && list->size >= list->limit)
    return call.fail(SLUICE_INVALID_ARGUMENT, "it is full, with %" PRId64 " items", list->size);
  return list && list->resize(call, list->size + 1) && list->write(call, list->size - 1, getItem(call, 1));
}

static bool giveItem(Call &call, List &list, int64_t index, const sluice_view &hint) {
  int64_t output = call.getOutputCount() - 1;
  Item item;
  return list.read(call, index, call.getOutput(output).dtype, PartialShape::read(hint), item) &&
         call.give(output, item.buffer, item.shape.getSizes());
}

/// Takes an index and a hint. Gives the item.
SLUICE_OP(list_get) { return giveItem(call, List::getInput(call, 0), call.integer(1), call.getInput(2)); }

/// Takes a hint. Its last output is the item.
SLUICE_OP(list_pop) {
  List *list = List::edit(call);
  if (list && list->size == 0)
    return call.fail(SLUICE_INVALID_ARGUMENT, "there is nothing to pop");
  return list && giveItem(call, *list, list->size - 1, call.getInput(1)) &&
         list->resize(call, list->size - 1);
}

/// Takes a tensor, and an index for each of its rows.
SLUICE_OP(list_scatter) {
  List *list = List::edit(call);
  const sluice_view &rows = call.getInput(1);
  const auto *data = static_cast<const char *>(rows.data);
  PartialShape shape = PartialShape::of(getShape(rows).subspan(1));
  return list && std::ranges::all_of(call.input<int64_t>(2), [&](int64_t index) {
           return list->writeCopy(call, index, rows.dtype, shape, data);
         });
}

/// Takes a tensor, and the number of its rows that each item gets.
SLUICE_OP(list_split) {
  List *list = List::edit(call);
  if (!list)
    return false;
  const sluice_view &rows = call.getInput(1);
  std::span<const int64_t> lengths = call.input<int64_t>(2);
  int64_t rest = rows.shape[0];
  for (int64_t length : lengths)
    rest = length < 0 || rest < 0 ? -1 : rest - length;
  if (rest != 0 || (std::ssize(lengths) != list->size && !(list->flags & kGrows)))
    return call.fail(SLUICE_INVALID_ARGUMENT, "it needs %" PRId64 " lengths that add up to %" PRId64,
                     list->size, rows.shape[0]);
  const auto *data = static_cast<const char *>(rows.data);
  PartialShape shape = PartialShape::of(getShape(rows));
  for (int64_t index = 0; index < std::ssize(lengths); ++index) {
    shape.sizes[0] = lengths[index];
    if (!list->writeCopy(call, index, rows.dtype, shape, data))
      return false;
  }
  return true;
}

/// The shape of the items from `firstAxis` on, as the list knows it when there is no item to ask.
static PartialShape guessShape(const List &list, PartialShape hint, const sluice_view &output,
                               size_t firstAxis) {
  PartialShape shape = PartialShape::of(getShape(output).subspan(1 - firstAxis));
  std::fill_n(shape.sizes, firstAxis, SLUICE_DYNAMIC);
  shape.merge(list.elementShape);
  shape.merge(hint);
  for (int64_t &size : shape.sizes)
    size = std::max<int64_t>(size, 0);
  return shape;
}

/// Joins `count` items, as rows of output 0 if `firstAxis` is 0, and along their first axis if it is 1.
template <typename GetIndex>
static bool joinItems(Call &call, int64_t count, GetIndex getIndex, size_t firstAxis, int64_t *lengths) {
  PartialShape hint = PartialShape::read(call.getInput(call.getInputCount() - 2));
  PartialShape inferred = PartialShape::read(call.getInput(call.getInputCount() - 1));
  List &list = List::getInput(call, 0);
  int32_t dtype = call.getOutput(0).dtype;
  List *parts = List::create(call, count);
  if (!parts)
    return false;
  PartialShape shape = guessShape(list, inferred, call.getOutput(0), firstAxis);
  int32_t rank = shape.rank;
  int64_t rows = 0;
  for (int64_t position = 0; position < count; ++position) {
    Item item;
    if (!list.read(call, getIndex(position), dtype, hint, item) || !parts->write(call, position, item))
      return false;
    if (position == 0)
      shape = item.shape;
    if (item.shape.rank != rank ||
        !std::ranges::equal(item.shape.getSizes().subspan(firstAxis), shape.getSizes().subspan(firstAxis)))
      return call.fail(SLUICE_INVALID_ARGUMENT, "items of shape %s and %s cannot be joined",
                       shape.describe().text(), item.shape.describe().text());
    rows += firstAxis == 0 ? 1 : (lengths[position] = item.shape.sizes[0]);
  }
  int64_t sizes[SLUICE_MAX_RANK + 1] = {rows};
  int64_t *end = std::ranges::copy(shape.getSizes().subspan(firstAxis), sizes + 1).out;
  void *joined = allocateItem(call, dtype, countBytes(dtype, sizes, static_cast<int32_t>(end - sizes)));
  if (!call.give(0, joined, {sizes, end}))
    return false;
  auto *data = static_cast<char *>(getData(joined));
  for (const Slot &part : parts->getSlots()) {
    if (!part.copyTo(call, data))
      return false;
    data += countBytes(dtype, part.getShape().sizes, rank);
  }
  sluice_rt_release(&call.context, parts);
  return call.context.isOk();
}

/// Takes indices, the shape that the graph declares for unwritten items, and the one that the compiler has
/// inferred for the case of no items. Gives those items as the rows of a tensor.
SLUICE_OP(list_gather) {
  std::span<const int64_t> indices = call.input<int64_t>(1);
  auto getIndex = [&](int64_t position) { return indices[position]; };
  return joinItems(call, std::ssize(indices), getIndex, 0, nullptr);
}

/// Takes the same two shapes. Gives all items joined along their first axis, and the length of each.
SLUICE_OP(list_concat) {
  int64_t size = List::getInput(call, 0).size;
  auto *lengths = static_cast<int64_t *>(call.allocate(1, {&size, 1}));
  return lengths && joinItems(call, size, std::identity(), 1, lengths);
}

/// Its items are unwritten but know their shapes, so they read as zeros.
static List *makeZerosLike(Call &call, const List &model) {
  List *zeros = List::create(call, model.size);
  if (!zeros)
    return nullptr;
  zeros->elementShape = model.elementShape;
  for (int64_t index = 0; index < model.size; ++index) {
    const Slot &slot = model.slots[index];
    if (!zeros->slots[index].setShape(call, slot.getShape(), slot))
      return nullptr;
    if (!slot.hasValue() || slot.getDType() != SLUICE_LIST)
      continue;
    Item inner = {makeZerosLike(call, *static_cast<List *>(slot.getBuffer())), SLUICE_LIST, slot.getShape()};
    if (!inner.buffer || !zeros->write(call, index, inner))
      return nullptr;
  }
  return zeros;
}

SLUICE_OP(list_zeros_like) { return call.give(0, makeZerosLike(call, List::getInput(call, 0)), {}); }

/// Takes two lists, which it leaves alone.
SLUICE_OP(list_add) {
  return call.give(0, addLists(call, List::getInput(call, 0), List::getInput(call, 1)), {});
}

/// Takes two lists, which it leaves alone. Gives one with the items of both.
SLUICE_OP(list_append) {
  const List &first = List::getInput(call, 0);
  const List &second = List::getInput(call, 1);
  List *both = List::create(call, first.size + second.size);
  if (!both)
    return false;
  both->elementShape = first.elementShape;
  if (!both->elementShape.merge(second.elementShape))
    return call.fail(SLUICE_INVALID_ARGUMENT, "the lists have the element shapes %s and %s",
                     first.elementShape.describe().text(), second.elementShape.describe().text());
  std::ranges::copy(second.getSlots(), std::ranges::copy(first.getSlots(), both->slots).out);
  std::ranges::for_each(both->getSlots(), &Slot::retain);
  return call.give(0, both, {});
}

/// False if the shape would have too many axes. One of unknown rank stays so.
static bool prependSizes(PartialShape &shape, std::span<const int64_t> sizes) {
  if (shape.rank == SLUICE_DYNAMIC)
    return true;
  if (shape.rank + std::ssize(sizes) > SLUICE_MAX_RANK)
    return false;
  std::copy_backward(shape.sizes, shape.sizes + shape.rank, shape.sizes + shape.rank + sizes.size());
  std::ranges::copy(sizes, shape.sizes);
  shape.rank += static_cast<int32_t>(sizes.size());
  return true;
}

/// Takes the number of a source, and the sizes that a gradient has before those of its item. Gives the
/// TensorArray that collects that source's gradients for this one.
SLUICE_OP(list_gradient) {
  List &array = List::getInput(call, 0);
  array.flags &= ~kGrows;
  List *&link = array.findGradient(call.integer(1));
  if (!link) {
    List *gradient = makeZerosLike(call, array);
    if (!gradient)
      return false;
    auto prepend = [&](PartialShape &shape) {
      return prependSizes(shape, call.input<int64_t>(2)) ||
             call.fail(SLUICE_INVALID_ARGUMENT, "a gradient has more than %d axes", SLUICE_MAX_RANK);
    };
    if (!prepend(gradient->elementShape))
      return false;
    for (int64_t index = 0; index < gradient->size; ++index) {
      PartialShape shape = gradient->slots[index].getShape();
      if (!prepend(shape) || !gradient->slots[index].setShape(call, shape, gradient->getNeighbour(index)))
        return false;
    }
    gradient->flags = kChangesInPlace | kWritesOnce | kClearsAfterRead | kAccumulates;
    gradient->source = call.integer(1);
    link = static_cast<List *>(call.context.take(gradient));
  }
  return call.give(0, sluice_rt_retain(&call.context, link), {});
}
