// The ops on queues. Input 0 is the queue's name. Items are copied outside its mutex.
#include "runtime/base/Philox.h"
#include "runtime/ops/data/Waiting.h"

#include <cinttypes>

using namespace sluice::runtime;

static Queue &getQueue(const Call &call) { return *getResource(call, 0).queue; }

/// Takes its key in a checkpoint, its Queue::Settings followed by 1 if it has seeds of its own, and its
/// layout.
SLUICE_OP(queue_open) {
  Resources &resources = call.context.instance.resources;
  StringHandle name = call.input<StringHandle>(0).front();
  std::span<const int64_t> words = call.input<int64_t>(2);
  Queue::Settings settings{static_cast<QueueOrder>(words[0]), words[1], words[2],
                           static_cast<uint64_t>(words[3]), static_cast<uint64_t>(words[4])};
  return resources.find(name) ||
         call.check(resources.addQueue(name, call.text(1), settings, words[5] != 0, call.input<int64_t>(3)));
}

/// Gives the number of items, and 1 if it is closed.
SLUICE_OP(queue_size) {
  Queue &queue = getQueue(call);
  Guard guard(queue.mutex);
  call.output<int64_t>(0)[0] = queue.size();
  call.output<int64_t>(0)[1] = queue.isClosed ? 1 : 0;
  return true;
}

/// Takes 1 to cancel the enqueues that are waiting.
SLUICE_OP(queue_close) {
  getQueue(call).close(call.integer(1) != 0);
  return true;
}

/// Takes two seeds, and which pair of their stream's words are the new seeds, or -1 for themselves.
SLUICE_OP(queue_restart) {
  std::span<const uint64_t> seeds = call.input<uint64_t>(1);
  int64_t pair = call.input<int64_t>(1)[2];
  if (pair < 0) {
    getQueue(call).restart(seeds[0], seeds[1]);
    return true;
  }
  Philox::Block words =
      Philox(seeds[0], static_cast<unsigned __int128>(seeds[1]) << 64).skip(pair / 2).nextBlock();
  getQueue(call).restart(words[pair % 2 * 2], words[pair % 2 * 2 + 1]);
  return true;
}

/// Passes the bytes of an item to `write`, piece by piece. With `row` of -1 the tensors are the item.
template <typename Write>
static void encodeItem(const Call &call, int64_t row, Write write) {
  auto writeNumber = [&](int64_t number) { write({reinterpret_cast<const char *>(&number), sizeof number}); };
  for (int64_t input = 2; input < call.getInputCount(); ++input) {
    const sluice_view &tensor = call.getInput(input);
    std::span<const int64_t> shape = getShape(tensor).subspan(row < 0 ? 0 : 1);
    int64_t count = countElements(shape.data(), static_cast<int32_t>(shape.size()));
    int64_t start = std::max<int64_t>(row, 0) * count;
    int64_t width = getDTypeBytes(tensor.dtype);
    int64_t strings = tensor.dtype == SLUICE_STRING ? count : 0;
    int64_t bytes = count * width;
    for (int64_t index = 0; index < strings; ++index)
      bytes += std::ssize(call.text(input, start + index));
    writeNumber(std::ssize(shape));
    std::ranges::for_each(shape, writeNumber);
    writeNumber(bytes);
    if (tensor.dtype != SLUICE_STRING)
      write({static_cast<const char *>(tensor.data) + start * width, static_cast<size_t>(bytes)});
    for (int64_t index = 0; index < strings; ++index) {
      writeNumber(std::ssize(call.text(input, start + index)));
      write(call.text(input, start + index));
    }
  }
}

static bool addItem(Call &call, const Queue &queue, int64_t row, Items &items) {
  size_t size = 0;
  encodeItem(call, row, [&](std::string_view piece) { size += piece.size(); });
  auto *bytes = static_cast<char *>(queue.allocator.allocate(static_cast<int64_t>(size)));
  if (!bytes || !items.push({bytes, size})) {
    queue.allocator.release(bytes);
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  }
  encodeItem(call, row, [&](std::string_view piece) { bytes = std::ranges::copy(piece, bytes).out; });
  if (row > 0)
    return true;
  Message problem;
  return queue.admits(items.back(), problem) || call.fail(SLUICE_INVALID_ARGUMENT, "%s", problem.text());
}

/// Takes QueueFlags and the components.
SLUICE_OP(queue_enqueue) {
  Queue &queue = getQueue(call);
  bool isMany = call.integer(1) & kMany;
  int64_t count = isMany ? call.getInput(2).shape[0] : 1;
  for (int64_t input = 3; isMany && input < call.getInputCount(); ++input)
    if (call.getInput(input).shape[0] != count)
      return call.fail(SLUICE_INVALID_ARGUMENT, "its components have %" PRId64 " and %" PRId64 " rows", count,
                       call.getInput(input).shape[0]);
  Items items(queue.allocator);
  for (int64_t row = 0; row < count; ++row)
    if (!addItem(call, queue, isMany ? row : -1, items))
      return false;
  return Waiter(call).enqueue(queue, items, call.integer(1) & kOverfills);
}

namespace {
/// Makes one output of the same component of some items.
class Joiner {
public:
  Joiner(Call &call, int64_t output, std::span<ItemPart> parts)
      : call(call), output(output), parts(parts), isMany(call.integer(1) & kMany),
        dtype(call.getOutput(output).dtype), rank(call.getOutput(output).rank - (isMany ? 1 : 0)),
        width(getDTypeBytes(dtype)) {}

  bool run();

private:
  bool findShape();
  void fill(char *target, int64_t count) const;
  const char *getElements(const ItemPart &part);
  void copyPadded(char *target, const char *&source, const ItemPart &part, int32_t axis) const;
  bool hasPadding() const { return call.getInputCount() > 3; }

  Call &call;
  int64_t output;
  std::span<ItemPart> parts;
  bool isMany;
  int32_t dtype;
  int32_t rank;
  int64_t width;
  /// The number of items, and then the shape of each.
  int64_t sizes[SLUICE_MAX_RANK + 1] = {};
  int64_t *shape = sizes + 1;
};
} // namespace

bool Joiner::findShape() {
  sizes[0] = std::ssize(parts);
  if (parts.empty())
    std::ranges::transform(getShape(call.getOutput(output)).subspan(1), shape,
                           [](int64_t size) { return std::max<int64_t>(size, 0); });
  for (const ItemPart &part : parts) {
    bool mayDiffer = (call.integer(1) & kPads) || &part == parts.data();
    if (part.rank != rank || (!mayDiffer && !std::equal(shape, shape + rank, part.shape)))
      return call.fail(SLUICE_INVALID_ARGUMENT,
                       "in component %" PRId64 ", an item of shape %s cannot join one of shape %s", output,
                       Message().appendShape(part.shape, part.rank).text(),
                       Message().appendShape(shape, rank).text());
    std::transform(shape, shape + rank, part.shape, shape, std::ranges::max);
  }
  for (int32_t axis = 0; hasPadding() && axis < rank; ++axis) {
    int64_t padded = call.input<int64_t>(3 + output)[axis];
    if (padded >= 0 && padded < shape[axis])
      return call.fail(SLUICE_DATA_LOSS,
                       "in component %" PRId64 ", a size of %" PRId64 " cannot be padded to %" PRId64, output,
                       shape[axis], padded);
    shape[axis] = std::max(shape[axis], padded);
  }
  return true;
}

void Joiner::fill(char *target, int64_t count) const {
  if (!hasPadding())
    std::memset(target, 0, count * width);
  for (int64_t index = 0; hasPadding() && index < count; ++index)
    std::memcpy(target + index * width, call.getInput(3 + call.getOutputCount() + output).data, width);
}

/// Null if memory ran out.
const char *Joiner::getElements(const ItemPart &part) {
  if (dtype != SLUICE_STRING)
    return part.data.data();
  int64_t count = countElements(part.shape, rank);
  char *handles = call.context.getScratch(count * width);
  WireReader reader(part.data);
  for (int64_t index = 0; handles && index < count; ++index)
    if (!call.makeString(reader.readBytes(reader.readFixed(8)),
                         reinterpret_cast<StringHandle *>(handles)[index]))
      return nullptr;
  return handles;
}

void Joiner::copyPadded(char *target, const char *&source, const ItemPart &part, int32_t axis) const {
  int32_t inner = std::min(axis + 1, rank);
  if (std::equal(shape + inner, shape + rank, part.shape + inner)) {
    int64_t bytes = countBytes(dtype, part.shape + axis, rank - axis);
    std::memcpy(target, std::exchange(source, source + bytes), bytes);
    return;
  }
  for (int64_t index = 0; index < part.shape[axis]; ++index)
    copyPadded(target + index * countBytes(dtype, shape + inner, rank - inner), source, part, inner);
}

bool Joiner::run() {
  auto *target = static_cast<char *>(
      findShape() ? call.allocate(output, {isMany ? sizes : shape, shape + rank}) : nullptr);
  if (!target)
    return false;
  int64_t count = countElements(shape, rank);
  for (const ItemPart &part : parts) {
    const char *source = getElements(part);
    if (!source)
      return false;
    if (countElements(part.shape, rank) < count)
      fill(target, count);
    copyPadded(std::exchange(target, target + count * width), source, part, 0);
  }
  return true;
}

/// Takes QueueFlags and the number of items. There may follow a padded shape for each component, and then a
/// scalar for each. Gives the components.
SLUICE_OP(queue_dequeue) {
  Queue &queue = getQueue(call);
  Items items(queue.allocator);
  if (!Waiter(call).dequeue(queue, call.integer(2), call.integer(1), items))
    return false;
  Vector<WireReader> readers(queue.allocator);
  Vector<ItemPart> parts(queue.allocator);
  if (!readers.grow(items.size()) || !parts.grow(items.size()))
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  std::ranges::transform(items, readers.begin(), [](std::string_view item) { return WireReader(item); });
  for (int64_t output = 0; output < call.getOutputCount(); ++output) {
    for (int64_t index = 0; index < items.size(); ++index)
      parts[index].read(readers[index]);
    if (!Joiner(call, output, parts).run())
      return false;
  }
  return true;
}

/// Takes no flags, and the position of an item, which stays in the queue. Gives its components.
SLUICE_OP(queue_peek) {
  Queue &queue = getQueue(call);
  Guard guard(queue.mutex);
  int64_t position = call.integer(2);
  if (position < 0 || position >= queue.size())
    return call.fail(SLUICE_OUT_OF_RANGE, "it holds no item %" PRId64, position);
  WireReader reader(queue.peek(position));
  for (int64_t output = 0; output < call.getOutputCount(); ++output) {
    ItemPart part;
    part.read(reader);
    if (!Joiner(call, output, {&part, 1}).run())
      return false;
  }
  return true;
}
