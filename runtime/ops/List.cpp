#include "runtime/ops/List.h"

#include "runtime/core/Half.h"

#include <cinttypes>
#include <complex>
#include <functional>

namespace sluice::runtime {

PartialShape PartialShape::of(std::span<const int64_t> shape) {
  PartialShape result{.rank = static_cast<int32_t>(shape.size())};
  std::ranges::transform(shape, result.sizes, [](int64_t size) { return size < 0 ? SLUICE_DYNAMIC : size; });
  return result;
}

PartialShape PartialShape::read(const sluice_view &view) {
  if (view.rank == 0 || view.shape[0] > SLUICE_MAX_RANK)
    return {};
  return of({static_cast<const int64_t *>(view.data), static_cast<size_t>(view.shape[0])});
}

bool PartialShape::isComplete() const {
  return rank != SLUICE_DYNAMIC && std::ranges::count(getSizes(), SLUICE_DYNAMIC) == 0;
}

bool PartialShape::merge(const PartialShape &other) {
  if (rank == SLUICE_DYNAMIC)
    *this = other;
  if (other.rank == SLUICE_DYNAMIC)
    return true;
  auto agree = [](int64_t a, int64_t b) { return a == b || a == SLUICE_DYNAMIC || b == SLUICE_DYNAMIC; };
  if (!std::ranges::equal(getSizes(), other.getSizes(), agree))
    return false;
  for (int32_t axis = 0; axis < rank; ++axis)
    sizes[axis] = std::max(sizes[axis], other.sizes[axis]);
  return true;
}

Message PartialShape::describe() const {
  return rank == SLUICE_DYNAMIC ? Message().append("unknown") : Message().appendShape(sizes, rank);
}

bool holdsOnGpu(const Call &call, int32_t dtype) {
  return call.context.stream && (dtype == SLUICE_FLOAT32 || dtype == SLUICE_FLOAT64 ||
                                 dtype == SLUICE_FLOAT16 || dtype == SLUICE_BFLOAT16);
}

void copyElements(Call &call, int32_t dtype, void *target, const void *source, int64_t bytes) {
  if (holdsOnGpu(call, dtype))
    call.context.stream->copy(target, source, bytes, Direction::Within);
  else
    std::copy_n(static_cast<const char *>(source), bytes, static_cast<char *>(target));
}

static void releaseContents(void *buffer, BufferPool &pool) {
  auto &list = *static_cast<List *>(buffer);
  for (const Item &item : list.getItems())
    if (item.buffer)
      pool.release(item.buffer);
  if (list.items)
    pool.release(list.items);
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
    auto *larger = static_cast<Item *>(pool.allocate(room * int64_t{sizeof(Item)}));
    if (!larger)
      return call.check(SLUICE_RESOURCE_EXHAUSTED);
    std::ranges::copy(getItems(), larger);
    if (Item *previous = std::exchange(items, larger))
      pool.release(previous);
    capacity = room;
  }
  for (; size > newSize; --size)
    if (void *buffer = items[size - 1].buffer)
      pool.release(buffer);
  while (size < newSize)
    items[size++] = Item();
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
    std::ranges::copy(list->getItems(), copy->items);
    for (const Item &item : copy->getItems())
      if (item.buffer)
        retainBuffer(item.buffer);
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

bool List::write(Call &call, int64_t index, Item item) {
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

  Item &slot = items[index];
  if ((flags & kWritesOnce) && (slot.isRead || (slot.isWritten && !(flags & kAccumulates))))
    return call.fail(SLUICE_INVALID_ARGUMENT, "slot %" PRId64 " has already been %s", index,
                     slot.isRead ? "read" : "written");
  if (slot.buffer && (flags & kAccumulates)) {
    bool added = addItem(call, slot, item);
    sluice_rt_release(&call.context, item.buffer);
    return added;
  }
  if (slot.buffer)
    call.context.buffers.release(slot.buffer);
  slot = {call.context.take(item.buffer), item.dtype, /*isWritten=*/true, /*isRead=*/false, item.shape};
  return true;
}

static bool makeZeros(Call &call, const List &list, int64_t index, const PartialShape &hint, Item &item) {
  if (item.dtype == SLUICE_LIST) {
    item = {.buffer = List::create(call, 0), .dtype = SLUICE_LIST, .shape = PartialShape::of({})};
    return item.buffer != nullptr;
  }
  item.shape.merge(list.elementShape);
  item.shape.merge(hint);
  // A tensor list, but not a TensorArray, also learns from its other items.
  for (const Item &other : list.getItems().first(list.flags & kWritesOnce ? 0 : list.size))
    if (item.shape.isComplete() || (other.buffer && !item.shape.merge(other.shape)))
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
  Item &slot = items[index];
  if (slot.isRead && (flags & kClearsAfterRead))
    return call.fail(SLUICE_INVALID_ARGUMENT,
                     "slot %" PRId64 " was cleared by an earlier read; set clear_after_read to false", index);
  if (slot.buffer && slot.dtype != dtype)
    return call.fail(SLUICE_INVALID_ARGUMENT, "slot %" PRId64 " holds %s, not %s", index,
                     getDTypeName(slot.dtype), getDTypeName(dtype));
  item = slot;
  item.dtype = dtype;
  if (slot.buffer ? !sluice_rt_retain(&call.context, slot.buffer)
                  : !makeZeros(call, *this, index, hint, item))
    return false;
  if (flags & kWritesOnce)
    slot.isRead = true;
  if (slot.buffer && (flags & kClearsAfterRead))
    call.context.buffers.release(std::exchange(slot.buffer, nullptr));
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

bool addItem(Call &call, Item &sum, const Item &term) {
  if (!term.buffer) {
    sum.shape.merge(term.shape);
    return true;
  }
  if (!sum.buffer) {
    sum = term;
    retainBuffer(sum.buffer);
    return true;
  }
  if (sum.dtype != term.dtype || !std::ranges::equal(sum.shape.getSizes(), term.shape.getSizes()))
    return call.fail(SLUICE_INVALID_ARGUMENT, "items of shape %s and %s cannot be added",
                     sum.shape.describe().text(), term.shape.describe().text());
  void *buffer = sum.dtype == SLUICE_LIST
                     ? addLists(call, *static_cast<List *>(sum.buffer), *static_cast<List *>(term.buffer))
                     : addTensors(call, sum, term);
  if (buffer)
    call.context.buffers.release(std::exchange(sum.buffer, call.context.take(buffer)));
  return buffer != nullptr;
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
      if (!addItem(call, sum->items[index], term->items[index]))
        return nullptr;
  }
  return sum;
}

} // namespace sluice::runtime
