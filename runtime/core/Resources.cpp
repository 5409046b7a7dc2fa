#include "runtime/core/Resources.h"

#include "runtime/core/Instance.h"
#include "runtime/formats/Crc32c.h"

namespace sluice::runtime {

/// A symbol is `container:name`, and most containers have no name.
static std::string_view toName(std::string_view symbol) {
  return symbol.substr(symbol.starts_with(':') ? 1 : 0);
}

Resources::Resources(sluice_instance &instance)
    : instance(instance), keys(instance.allocator), entries(instance.allocator) {}

Resources::~Resources() {
  for (const Entry &entry : entries)
    destroy(entry);
}

void Resources::destroy(const Entry &entry) const {
  if (entry.isShared)
    return;
  if (entry.reader)
    entry.reader->destroy();
  else
    instance.allocator.destroy(entry.queue);
}

const Resources::Entry *Resources::find(StringHandle name) const {
  const Entry *found = std::ranges::find(entries, name, &Entry::name);
  return found == entries.end() ? nullptr : found;
}

Queue *Resources::findQueue(std::string_view name) const {
  for (const Entry &entry : entries)
    if (entry.queue && entry.queue->name == toName(name))
      return entry.queue;
  return nullptr;
}

sluice_status Resources::add(Entry entry, std::string_view key) {
  entry.key = keys.copy(key);
  if (entry.key && entries.push(entry))
    return SLUICE_OK;
  destroy(entry);
  return SLUICE_RESOURCE_EXHAUSTED;
}

sluice_status Resources::addQueue(StringHandle name, std::string_view key, Queue::Settings settings,
                                  bool hasOwnSeeds, std::span<const int64_t> layout) {
  std::string_view text = toName(getString(instance.model, name));
  sluice_container *container =
      text.starts_with(kDataPrefix) && !instance.sharesAll ? nullptr : instance.container;
  Queue *queue = container ? container->findQueue(text) : nullptr;
  if (!hasOwnSeeds)
    settings.seed2 = queue ? queue->settings.seed2 : instance.seed.value;
  if (queue && (queue->settings != settings || !std::ranges::equal(queue->layout, layout)))
    return fail(SLUICE_INVALID_ARGUMENT,
                "the container's queue '%s' has another kind, capacity, seeds, types or shapes",
                queue->name.data());
  if (!queue) {
    queue = Queue::create(instance.allocator, text, settings, layout);
    if (!queue)
      return SLUICE_RESOURCE_EXHAUSTED;
    if (container)
      container->addQueue(queue);
  }
  return add({.name = name, .queue = queue, .isShared = container != nullptr}, key);
}

sluice_status Resources::addReader(StringHandle name, std::string_view key, Cursor *reader) {
  if (reader && instance.sharesAll)
    reader = instance.container->shareReader(getString(instance.model, name), reader);
  return reader ? add({.name = name, .reader = reader, .isShared = instance.sharesAll}, key)
                : SLUICE_RESOURCE_EXHAUSTED;
}

void Resources::restart(bool includesShared) const {
  for (const Entry &entry : entries) {
    if (entry.isShared && !includesShared)
      continue;
    if (entry.reader)
      entry.reader->restart();
    else
      entry.queue->restart(entry.queue->settings.seed, entry.queue->settings.seed2);
  }
}

void Resources::wakeAll() const {
  for (const Entry &entry : entries)
    if (entry.queue)
      entry.queue->wakeAll();
}

bool Resources::save(Bundle &bundle) const {
  return std::ranges::all_of(entries, [&](const Entry &entry) {
    WireWriter writer(instance.allocator);
    if (entry.reader)
      entry.reader->save(writer);
    else
      entry.queue->save(writer);
    int64_t size = std::ssize(writer.view());
    return !writer.hasFailed() && bundle.addCopy({.key = entry.key,
                                                  .shape = &size,
                                                  .data = writer.view().data(),
                                                  .bytes = size,
                                                  .rank = 1,
                                                  .dtype = SLUICE_UINT8,
                                                  .crc = computeMaskedCrc32c(writer.view())});
  });
}

sluice_status Resources::restore(const Bundle &bundle) const {
  for (bool commits : {false, true}) {
    for (const Entry &entry : entries) {
      const sluice_saved_tensor *tensor = bundle.find(entry.key);
      if (!tensor)
        continue;
      std::string_view bytes(tensor->data, tensor->bytes);
      if (sluice_status status =
              entry.reader ? entry.reader->restore(bytes, commits) : entry.queue->restore(bytes, commits))
        return status;
    }
  }
  return SLUICE_OK;
}

} // namespace sluice::runtime
