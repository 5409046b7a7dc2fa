#include "runtime/ops/List.h"

#include "runtime/base/Half.h"

#include <cinttypes>
#include <complex>
#include <functional>

namespace sluice::runtime {

static void releaseContents(void *buffer, BufferPool &pool) {
  auto &list = *static_cast<List *>(buffer);
  for (Slot &slot : list.getSlots())
    slot.clear(pool);
  if (list.slots)
    pool.release(list.slots);
  for (List *linked : {list.gradient, list.sibling})
    if (linked)
      pool.release(linked);
}

List *List::create(Call &call, int64_t size) {
  void *memory = call.context.buffers.allocate(sizeof(List), releaseContents);
  auto *list = static_cast<List *>(call.context.hold(memory ? new (memory) List : nullptr));
  return list && list->resize(call, size) ? list : nullptr;
}

bool List::resize(Call &call, int64_t newSize) {
  if (newSize < 0)
    return call.fail(SLUICE_INVALID_ARGUMENT, "the size must not be negative, but is %" PRId64, newSize);
  BufferPool &pool = call.context.buffers;
  if (newSize > capacity) {
    int64_t room = std::max(std::min(newSize, SLUICE_TOO_MANY_BYTES), 2 * capacity);
    auto *larger = static_cast<Slot *>(pool.allocate(room * int64_t{sizeof(Slot)}));
    if (!larger)
      return call.check(SLUICE_RESOURCE_EXHAUSTED);
    std::ranges::copy(getSlots(), larger);
    if (Slot *previous = std::exchange(slots, larger))
      pool.release(previous);
    capacity = room;
  }
  while (size > newSize)
    slots[--size].clear(pool);
  while (size < newSize)
    slots[size++] = Slot();
  return true;
}

List *List::edit(Call &call) {
  List *list = &getInput(call, 0);
  if (list->flags & kChangesInPlace)
    return list;
  if (countReferences(list) > 1) {
    List *copy = create(call, list->size);
    if (!copy)
      return nullptr;
    std::ranges::copy(list->getSlots(), copy->slots);
    std::ranges::for_each(copy->getSlots(), &Slot::retain);
    copy->limit = list->limit;
    copy->flags = list->flags;
    copy->elementShape = list->elementShape;
    sluice_rt_release(&call.context, std::exchange(list, copy));
  }
  return call.give(0, list, {}) ? list : nullptr;
}

static bool refuseIndex(Call &call, int64_t index, int64_t size) {
  return call.fail(SLUICE_INVALID_ARGUMENT, "the index %" PRId64 " is not in [0, %" PRId64 ")", index, size);
}

template <typename T, typename Add = std::plus<T>>
static void addElements(const Item &a, const Item &b, void *sum, Add add = {}) {
  const auto *first = static_cast<const T *>(a.buffer);
  std::transform(first, first + countElements(a.shape.sizes, a.shape.rank), static_cast<const T *>(b.buffer),
                 static_cast<T *>(sum), add);
}

static void *addTensors(Call &call, const Item &a, const Item &b) {
  void *sum = allocateItem(call, a.dtype, countBytes(a.dtype, a.shape.sizes, a.shape.rank));
  if (!sum)
    return nullptr;
  if (isOnDevice(sum)) {
    call.context.stream->add(getData(sum), getData(a.buffer), getData(b.buffer),
                             countElements(a.shape.sizes, a.shape.rank), a.dtype);
    return call.context.isOk() ? sum : nullptr;
  }
  switch (a.dtype) {
  case SLUICE_FLOAT32:
    addElements<float>(a, b, sum);
    return sum;
  case SLUICE_FLOAT64:
    addElements<double>(a, b, sum);
    return sum;
  case SLUICE_COMPLEX64:
    addElements<std::complex<float>>(a, b, sum);
    return sum;
  case SLUICE_COMPLEX128:
    addElements<std::complex<double>>(a, b, sum);
    return sum;
  case SLUICE_INT32:
    addElements<uint32_t>(a, b, sum);
    return sum;
  case SLUICE_INT64:
    addElements<uint64_t>(a, b, sum);
    return sum;
  case SLUICE_FLOAT16:
    addElements<uint16_t>(
        a, b, sum, [](uint16_t x, uint16_t y) { return floatToHalf(halfToFloat(x) + halfToFloat(y)); });
    return sum;
  case SLUICE_BFLOAT16:
    addElements<uint16_t>(a, b, sum, [](uint16_t x, uint16_t y) {
      return floatToBFloat16(bfloat16ToFloat(x) + bfloat16ToFloat(y));
    });
    return sum;
  default:
    call.fail(SLUICE_INVALID_ARGUMENT, "items of type %s cannot be added", getDTypeName(a.dtype));
    return nullptr;
  }
}

/// The slot has a value. It takes over the call's reference to the term's buffer.
static bool addToSlot(Call &call, Slot &slot, const Item &term) {
  Item old;
  if (!slot.get(call, old))
    return false;
  if (old.dtype != term.dtype || !std::ranges::equal(old.shape.getSizes(), term.shape.getSizes()))
    return call.fail(SLUICE_INVALID_ARGUMENT, "items of shape %s and %s cannot be added",
                     old.shape.describe().text(), term.shape.describe().text());
  Item sum = old;
  sum.buffer = old.dtype == SLUICE_LIST
                   ? addLists(call, *static_cast<List *>(old.buffer), *static_cast<List *>(term.buffer))
                   : addTensors(call, old, term);
  sluice_rt_release(&call.context, old.buffer);
  sluice_rt_release(&call.context, term.buffer);
  return sum.buffer && slot.put(call, sum, slot);
}

const Slot &List::getNeighbour(int64_t index) const {
  bool isFilledBackwards = index + 1 < size && slots[index + 1].hasValue();
  return slots[isFilledBackwards ? index + 1 : std::max<int64_t>(index - 1, 0)];
}

bool List::write(Call &call, int64_t index, const Item &item) {
  if (index >= size && (flags & kGrows) && !resize(call, std::min(index, SLUICE_TOO_MANY_BYTES) + 1))
    return false;
  if (index < 0 || index >= size)
    return refuseIndex(call, index, size);
  PartialShape merged = elementShape;
  if (item.dtype != SLUICE_LIST && !merged.merge(item.shape))
    return call.fail(SLUICE_INVALID_ARGUMENT, "an item of shape %s does not fit the element shape %s",
                     item.shape.describe().text(), elementShape.describe().text());
  if (flags & kKeepsOneShape)
    elementShape = merged;

  Slot &slot = slots[index];
  if ((flags & kWritesOnce) && (slot.isRead || (slot.isWritten && !(flags & kAccumulates))))
    return call.fail(SLUICE_INVALID_ARGUMENT, "slot %" PRId64 " has already been %s", index,
                     slot.isRead ? "read" : "written");
  if (slot.hasValue() && (flags & kAccumulates))
    return addToSlot(call, slot, item);
  slot.isWritten = true;
  slot.isRead = false;
  return slot.put(call, item, getNeighbour(index));
}

static bool makeZeros(Call &call, const List &list, int64_t index, const PartialShape &hint, Item &item) {
  if (item.dtype == SLUICE_LIST) {
    item = {.buffer = List::create(call, 0), .dtype = SLUICE_LIST, .shape = PartialShape::of({})};
    return item.buffer != nullptr;
  }
  item.shape.merge(list.elementShape);
  item.shape.merge(hint);
  // A tensor list, but not a TensorArray, also learns from its other items.
  for (const Slot &other : list.getSlots().first(list.flags & kWritesOnce ? 0 : list.size))
    if (item.shape.isComplete() || (other.hasValue() && !item.shape.merge(other.getShape())))
      break;
  if (!item.shape.isComplete())
    return call.fail(SLUICE_INVALID_ARGUMENT, "slot %" PRId64 " has not been written, and its shape is %s",
                     index, item.shape.describe().text());
  int64_t bytes = countBytes(item.dtype, item.shape.sizes, item.shape.rank);
  item.buffer = allocateItem(call, item.dtype, bytes);
  if (!item.buffer)
    return false;
  if (isOnDevice(item.buffer))
    call.context.stream->clear(getData(item.buffer), bytes);
  else
    std::memset(item.buffer, 0, bytes);
  return call.context.isOk();
}

// NOLINTNEXTLINE(readability-make-member-function-const): it marks or clears the slot.
bool List::read(Call &call, int64_t index, int32_t dtype, const PartialShape &hint, Item &item) {
  if (index < 0 || index >= size)
    return refuseIndex(call, index, size);
  Slot &slot = slots[index];
  if (slot.isRead && (flags & kClearsAfterRead))
    return call.fail(SLUICE_INVALID_ARGUMENT,
                     "slot %" PRId64 " was cleared by an earlier read; set clear_after_read to false", index);
  if (slot.hasValue() && slot.getDType() != dtype)
    return call.fail(SLUICE_INVALID_ARGUMENT, "slot %" PRId64 " holds %s, not %s", index,
                     getDTypeName(slot.getDType()), getDTypeName(dtype));
  if (!slot.hasValue())
    item = {.dtype = dtype, .shape = slot.getShape()};
  if (slot.hasValue() ? !slot.get(call, item) : !makeZeros(call, *this, index, hint, item))
    return false;
  if (flags & kWritesOnce)
    slot.isRead = true;
  if (flags & kClearsAfterRead)
    slot.dropValue(call.context.buffers);
  return true;
}

bool List::writeCopy(Call &call, int64_t index, int32_t dtype, const PartialShape &shape, const char *&data) {
  int64_t bytes = countBytes(dtype, shape.sizes, shape.rank);
  void *buffer = allocateItem(call, dtype, bytes);
  if (!buffer)
    return false;
  copyElements(call, dtype, getData(buffer), std::exchange(data, data + bytes), bytes);
  return call.context.isOk() && write(call, index, {.buffer = buffer, .dtype = dtype, .shape = shape});
}

List *&List::findGradient(int64_t wanted) {
  List **link = &gradient;
  while (*link && (*link)->source != wanted)
    link = &(*link)->sibling;
  return *link;
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes a slot.
bool List::add(Call &call, int64_t index, const Slot &term) {
  Slot &sum = slots[index];
  if (!term.hasValue()) {
    PartialShape shape = sum.getShape();
    shape.merge(term.getShape());
    return sum.setShape(call, shape, term);
  }
  if (!sum.hasValue()) {
    sum.clear(call.context.buffers);
    sum = term;
    sum.retain();
    return true;
  }
  Item item;
  return term.get(call, item) && addToSlot(call, sum, item);
}

/// An empty list stands for zeros of any length, as an unwritten item does, and so does the end of one that
/// grows.
List *addLists(Call &call, const List &a, const List &b) {
  if (a.size != b.size && a.size > 0 && b.size > 0 && !(a.flags & kGrows)) {
    call.fail(SLUICE_INVALID_ARGUMENT, "lists of %" PRId64 " and %" PRId64 " items cannot be added", a.size,
              b.size);
    return nullptr;
  }
  List *sum = List::create(call, std::max(a.size, b.size));
  for (const List *term : {&a, &b}) {
    if (!sum)
      return nullptr;
    sum->flags = a.flags;
    sum->elementShape.merge(term->elementShape);
    for (int64_t index = 0; index < term->size; ++index)
      if (!sum->add(call, index, term->slots[index]))
        return nullptr;
  }
  return sum;
}

} // namespace sluice::runtime
