#include "runtime/core/Queue.h"

#include "runtime/base/Philox.h"
#include "runtime/base/Tensors.h"

#include <algorithm>

namespace sluice::runtime {

bool ItemPart::read(WireReader &reader) {
  uint64_t count = reader.readFixed(8);
  if (count > SLUICE_MAX_RANK)
    return false;
  rank = static_cast<int32_t>(count);
  for (int64_t &size : std::span(shape, count))
    size = static_cast<int64_t>(reader.readFixed(8));
  data = reader.readBytes(reader.readFixed(8));
  return !reader.hasFailed() && std::all_of(shape, shape + rank, [](int64_t size) { return size >= 0; });
}

Queue *Queue::create(const Allocator &allocator, std::string_view name, const Settings &settings,
                     std::span<const int64_t> layout) {
  auto *queue = allocator.create<Queue>(allocator, settings);
  const char *text = queue ? queue->memory.copy(name) : nullptr;
  const int64_t *numbers = text ? queue->memory.copy(layout.data(), std::ssize(layout)) : nullptr;
  if (!numbers) {
    if (queue)
      allocator.destroy(queue);
    return nullptr;
  }
  queue->name = {text, name.size()};
  queue->layout = {numbers, layout.size()};
  return queue;
}

Queue::Queue(const Allocator &allocator, const Settings &settings)
    : allocator(allocator), settings(settings), memory(this->allocator), items(this->allocator),
      seed(settings.seed), seed2(settings.seed2) {
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(&changed, &attributes);
  pthread_condattr_destroy(&attributes);
}

Queue::~Queue() {
  clear();
  pthread_cond_destroy(&changed);
}

void Queue::clear() {
  while (size() > 0)
    release(items.pop());
  items.truncate(first = 0);
  isClosed = cancelsEnqueues = false;
  endStatus = SLUICE_OUT_OF_RANGE;
  wordsDrawn = 0;
  pthread_cond_broadcast(&changed);
}

void Queue::restart(uint64_t newSeed, uint64_t newSeed2) {
  Guard guard(mutex);
  clear();
  seed = newSeed;
  seed2 = newSeed2;
}

void Queue::close(bool cancelsWaiting, sluice_status status, const char *why) {
  Guard guard(mutex);
  if (endStatus == SLUICE_OUT_OF_RANGE && status != endStatus) {
    endStatus = status;
    endReason = Message().append("%s", why);
  }
  isClosed = true;
  cancelsEnqueues |= cancelsWaiting;
  pthread_cond_broadcast(&changed);
}

void Queue::wakeAll() {
  Guard guard(mutex);
  pthread_cond_broadcast(&changed);
}

std::string_view Queue::pop() {
  if (settings.order != QueueOrder::Fifo) {
    Philox stream(seed, static_cast<unsigned __int128>(seed2) << 64 | wordsDrawn / 4);
    int64_t chosen = first + stream.nextBlock()[wordsDrawn++ % 4] % size();
    bool takesLast = settings.order == QueueOrder::Shuffled;
    std::swap(items[chosen], takesLast ? items.back() : items[first]);
    if (takesLast)
      return items.pop();
  }
  std::string_view item = items[first++];
  // Moving the rest down takes no longer than the pops since the last move.
  if (first >= size()) {
    std::copy(items.begin() + first, items.end(), items.begin());
    items.truncate(size());
    first = 0;
  }
  return item;
}

static bool hasAllElements(const ItemPart &part, int32_t dtype) {
  if (dtype != SLUICE_STRING)
    return countBytes(dtype, part.shape, part.rank) == std::ssize(part.data);
  WireReader reader(part.data);
  for (int64_t count = countElements(part.shape, part.rank); count > 0 && !reader.hasFailed(); --count)
    reader.readBytes(reader.readFixed(8));
  return !reader.hasFailed() && reader.isAtEnd();
}

bool Queue::admits(std::string_view item, Message &problem) const {
  WireReader reader(item);
  int component = 0;
  for (std::span<const int64_t> rest = layout; !rest.empty(); ++component) {
    auto dtype = static_cast<int32_t>(rest[0]);
    bool hasShape = rest[1] >= 0;
    std::span<const int64_t> declared = rest.subspan(2, hasShape ? rest[1] : 0);
    rest = rest.subspan(2 + declared.size());
    ItemPart part;
    if (!part.read(reader) || !hasAllElements(part, dtype)) {
      problem.append("an item is damaged");
      return false;
    }
    auto fits = [](int64_t wanted, int64_t size) { return wanted == SLUICE_DYNAMIC || wanted == size; };
    if (hasShape && !std::ranges::equal(declared, std::span(part.shape, part.rank), fits)) {
      problem.append("component %d has the shape ", component).appendShape(part.shape, part.rank);
      problem.append(", but the queue takes ")
          .appendShape(declared.data(), static_cast<int32_t>(declared.size()));
      return false;
    }
  }
  return true;
}

/// A queue that has failed is saved as open, so that a restored program meets the fault again.
void Queue::save(WireWriter &writer) {
  Guard guard(mutex);
  for (uint64_t word : {uint64_t{isClosed && endStatus == SLUICE_OUT_OF_RANGE}, seed, seed2, wordsDrawn})
    writer.writeFixed(word, 8);
  for (std::string_view item : std::span(items).subspan(first)) {
    writer.writeFixed(item.size(), 8);
    writer.writeBytes(item);
  }
}

sluice_status Queue::restore(std::string_view bytes, bool commits) {
  Guard guard(mutex);
  WireReader reader(bytes);
  uint64_t words[4];
  for (uint64_t &word : words)
    word = reader.readFixed(8);
  if (commits) {
    clear();
    isClosed = words[0] != 0;
    seed = words[1];
    seed2 = words[2];
    wordsDrawn = words[3];
  }
  Message problem;
  while (!reader.isAtEnd() && !reader.hasFailed()) {
    std::string_view item = reader.readBytes(reader.readFixed(8));
    if (!admits(item, problem))
      return fail(SLUICE_INVALID_ARGUMENT, "the checkpoint's queue '%s' does not fit: %s", name.data(),
                  problem.text());
    if (!commits)
      continue;
    auto *copy = static_cast<char *>(allocator.allocate(std::ssize(item)));
    if (!copy || !push({copy, item.size()})) {
      allocator.release(copy);
      return SLUICE_RESOURCE_EXHAUSTED;
    }
    std::ranges::copy(item, copy);
  }
  return reader.hasFailed() ? fail(SLUICE_DATA_LOSS, "the checkpoint's queue '%s' is damaged", name.data())
                            : SLUICE_OK;
}

} // namespace sluice::runtime
