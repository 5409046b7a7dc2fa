#include "runtime/core/Runners.h"

#include "runtime/core/Instance.h"

#include <span>

namespace sluice::runtime {

static std::span<const sluice_entry> getInitializers(const sluice_model &model) {
  return {model.initializers, static_cast<size_t>(model.initializer_count)};
}

int64_t countRunners(const sluice_model &model) {
  return std::ranges::count_if(getInitializers(model),
                               [](const sluice_entry &entry) { return entry.fills != nullptr; });
}

Runners::Runners(sluice_instance &instance)
    : instance(instance), count(countRunners(instance.model)), threads(instance.allocator) {}

void Runners::start() {
  Guard guard(control);
  if (state != Idle)
    return;
  bool hasMemory = threads.reserve(count);
  live = hasMemory ? count : 0;
  state = Running;
  if (!hasMemory)
    return;
  Thread *next = threads.data();
  for (const sluice_entry &entry : getInitializers(instance.model))
    if (entry.fills)
      new (next++) Thread{this, &entry};
  auto run = [](void *argument) -> void * {
    auto &thread = *static_cast<Thread *>(argument);
    thread.runners->serve(thread);
    return nullptr;
  };
  for (Thread &thread : std::span(threads.data(), count)) {
    thread.hasStarted = startThread(thread.handle, run, &thread);
    if (!thread.hasStarted)
      finish(thread, fail(SLUICE_RESOURCE_EXHAUSTED, "cannot start the thread of a queue runner"));
  }
}

void Runners::stop() {
  if (state == Idle)
    return;
  state = Stopping;
  instance.resources.wakeAll();
  for (Thread &thread : std::span(threads.data(), threads.data() ? count : 0))
    if (thread.hasStarted)
      pthread_join(thread.handle, nullptr);
  state = Idle;
  // A call that is waiting starts them again.
  instance.resources.wakeAll();
}

void Runners::serve(Thread &thread) {
  sluice_status status = SLUICE_OK;
  while (status == SLUICE_OK && !areStopping())
    status = instance.runLocked(*thread.entry, Caller::Runner, nullptr, nullptr);
  finish(thread, status);
}

/// The last thread of a queue closes it when its input ends. An error closes it at once, and reaches whoever
/// finds it empty.
void Runners::finish(Thread &thread, sluice_status status) {
  Queue *queue = instance.resources.findQueue(thread.entry->fills);
  bool hasEnded = status == SLUICE_OUT_OF_RANGE || (status == SLUICE_CANCELLED && !areStopping());
  thread.isDone = hasEnded;
  auto isRunning = [&](const Thread &other) {
    return std::strcmp(other.entry->fills, thread.entry->fills) == 0 && !other.isDone;
  };
  if (queue && !instance.isOutdated()) {
    if (hasEnded && std::ranges::none_of(std::span(threads.data(), count), isRunning))
      queue->close(/*cancelsWaiting=*/false);
    else if (!hasEnded && status != SLUICE_OK && status != SLUICE_CANCELLED)
      queue->close(/*cancelsWaiting=*/true, status, getLastReason());
  }
  if (--live == 0)
    instance.resources.wakeAll();
}

} // namespace sluice::runtime
