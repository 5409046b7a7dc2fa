#include "runtime/ops/ListSlot.h"

#include "runtime/core/Instance.h"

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

static std::span<const int64_t> getSizes(const int64_t *shape) {
  return {shape + 1, static_cast<size_t>(*shape)};
}

PartialShape Slot::getShape() const { return shape ? PartialShape::of(getSizes(shape)) : PartialShape(); }

bool Slot::setShape(Call &call, const PartialShape &newShape, const Slot &other) {
  auto isSame = [&](const int64_t *known) {
    return known ? *known == newShape.rank && std::ranges::equal(getSizes(known), newShape.getSizes())
                 : newShape.rank == SLUICE_DYNAMIC;
  };
  if (isSame(shape))
    return true;
  BufferPool &pool = call.context.buffers;
  int64_t *replacement = nullptr;
  if (other.shape && isSame(other.shape)) {
    replacement = other.shape;
    retainBuffer(replacement);
  } else if (newShape.rank != SLUICE_DYNAMIC) {
    replacement = static_cast<int64_t *>(pool.allocate((1 + newShape.rank) * int64_t{sizeof(int64_t)}));
    if (!replacement)
      return call.check(SLUICE_RESOURCE_EXHAUSTED);
    *replacement = newShape.rank;
    std::ranges::copy(newShape.getSizes(), replacement + 1);
  }
  if (int64_t *previous = std::exchange(shape, replacement))
    pool.release(previous);
  return true;
}

bool Slot::put(Call &call, const Item &item, const Slot &other) {
  BufferPool &pool = call.context.buffers;
  dropValue(pool);
  if (!setShape(call, item.shape, other))
    return false;
  dtype = item.dtype;
  int64_t count = countElements(item.shape.sizes, item.shape.rank);
  if (dtype == SLUICE_STRING) {
    value.buffer = packStrings(pool, count, [&](int64_t index) {
      return getString(call.context.instance.model, static_cast<StringHandle *>(item.buffer)[index]);
    });
    if (!value.buffer)
      return call.check(SLUICE_RESOURCE_EXHAUSTED);
    storage = Storage::Buffer;
  } else if (dtype != SLUICE_LIST && !holdsOnGpu(call, dtype) &&
             count * getDTypeBytes(dtype) <= std::ssize(value.bytes)) {
    std::memcpy(value.bytes, item.buffer, count * getDTypeBytes(dtype));
    storage = Storage::Inline;
  } else {
    value.buffer = call.context.take(item.buffer);
    storage = Storage::Buffer;
    return true;
  }
  sluice_rt_release(&call.context, item.buffer);
  return true;
}

bool Slot::get(Call &call, Item &item) const {
  item = {.dtype = dtype, .shape = getShape()};
  if (storage == Storage::Buffer && dtype != SLUICE_STRING) {
    item.buffer = sluice_rt_retain(&call.context, value.buffer);
    return item.buffer != nullptr;
  }
  item.buffer = allocateItem(call, dtype, countBytes(dtype, item.shape.sizes, item.shape.rank));
  return item.buffer && copyTo(call, item.buffer);
}

bool Slot::copyTo(Call &call, void *target) const {
  int64_t count = countElements(shape + 1, static_cast<int32_t>(*shape));
  if (dtype != SLUICE_STRING) {
    copyElements(call, dtype, target, storage == Storage::Inline ? value.bytes : getData(value.buffer),
                 count * getDTypeBytes(dtype));
    return call.context.isOk();
  }
  const auto *handles = static_cast<const StringHandle *>(value.buffer);
  for (int64_t index = 0; index < count; ++index)
    if (!call.makeString(getString(call.context.instance.model, handles[index]),
                         static_cast<StringHandle *>(target)[index]))
      return false;
  return true;
}

void Slot::retain() const {
  if (storage == Storage::Buffer)
    retainBuffer(value.buffer);
  if (shape)
    retainBuffer(shape);
}

void Slot::dropValue(BufferPool &pool) {
  if (std::exchange(storage, Storage::None) == Storage::Buffer)
    pool.release(value.buffer);
}

void Slot::clear(BufferPool &pool) {
  dropValue(pool);
  if (shape)
    pool.release(shape);
  *this = Slot();
}

} // namespace sluice::runtime
