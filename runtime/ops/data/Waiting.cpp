#include "runtime/ops/data/Waiting.h"

#include <cinttypes>

namespace sluice::runtime {

Waiter::~Waiter() {
  if (hasLetGo)
    call.context.lock->acquire();
}

void Waiter::letGo() {
  if (call.context.caller == Caller::Initializer || std::exchange(hasLetGo, true))
    return;
  // Other calls must find the variables as this one has left them.
  if (call.context.stream)
    call.context.stream->wait();
  call.context.lock->release();
}

bool Waiter::isStopping() const {
  return call.context.caller == Caller::Runner && call.context.instance.runners.areStopping();
}

static timespec addMilliseconds(timespec time, int64_t milliseconds) {
  constexpr int64_t kBillion = 1'000'000'000;
  int64_t nanoseconds = time.tv_nsec + milliseconds % 1000 * 1'000'000;
  return {time.tv_sec + milliseconds / 1000 + nanoseconds / kBillion, nanoseconds % kBillion};
}

bool Waiter::wait(Queue &queue, const char *state) {
  sluice_context &context = call.context;
  Runners &runners = context.instance.runners;
  int64_t timeout = context.caller == Caller::Runner ? 0 : context.instance.timeoutMs;
  if (context.caller == Caller::Initializer || (timeout == SLUICE_NEVER_WAIT && !runners.mayProduce()))
    return call.fail(
        SLUICE_DEADLINE_EXCEEDED, "the queue '%s' %s, and no other thread can change that%s",
        queue.name.data(), state,
        countRunners(context.instance.model) > 0 ? "" : "; a MetaGraph's runners need --queue-runners");
  if (context.isCancelled())
    return call.fail(SLUICE_CANCELLED, "the call has been cancelled");
  letGo();
  if (context.caller == Caller::Host && runners.wantStart()) {
    pthread_mutex_unlock(&queue.mutex);
    runners.start();
    pthread_mutex_lock(&queue.mutex);
    return true;
  }
  if (timeout <= 0)
    return pthread_cond_wait(&queue.changed, &queue.mutex) == 0;
  timespec deadline = addMilliseconds(context.startTime, timeout);
  return pthread_cond_timedwait(&queue.changed, &queue.mutex, &deadline) == 0 ||
         call.fail(SLUICE_DEADLINE_EXCEEDED, "the queue '%s' %s after %" PRId64 " ms", queue.name.data(),
                   state, timeout);
}

/// The items of one enqueue stay together. One that does not wait for room does not wait for its turn either.
bool Waiter::addAll(Queue &queue, Items &items, bool overfills) {
  bool hasTurn = false;
  auto mustWait = [&] {
    bool isFull = queue.settings.capacity >= 0 && queue.size() - queue.awaited >= queue.settings.capacity;
    return !overfills && !isStopping() && (isFull || (queue.isFilling && !hasTurn));
  };
  bool isOk = true;
  for (std::string_view &item : items) {
    while (isOk && !queue.cancelsEnqueues && mustWait()) {
      pthread_cond_broadcast(&queue.changed);
      isOk = wait(queue, "is full");
    }
    if (isOk && queue.cancelsEnqueues)
      isOk = call.fail(SLUICE_CANCELLED, "the queue '%s' has been closed", queue.name.data());
    isOk = isOk && (queue.push(item) || call.check(SLUICE_RESOURCE_EXHAUSTED));
    if (!isOk)
      break;
    item = {};
    hasTurn |= !std::exchange(queue.isFilling, true);
  }
  queue.isFilling &= !hasTurn;
  return isOk;
}

bool Waiter::enqueue(Queue &queue, Items &items, bool overfills) {
  Guard guard(queue.mutex);
  if (queue.isClosed)
    return call.fail(SLUICE_CANCELLED, "the queue '%s' is closed", queue.name.data());
  ++queue.enqueues;
  bool isOk = addAll(queue, items, overfills);
  --queue.enqueues;
  pthread_cond_broadcast(&queue.changed);
  return isOk;
}

/// Returns when the queue can give `count` items, or will get no more.
bool Waiter::awaitItems(Queue &queue, int64_t count) {
  auto mustWait = [&] {
    if (queue.isClosed)
      return queue.size() < count && queue.enqueues > 0;
    return count > 0 && queue.size() - queue.settings.kept < count;
  };
  if (!mustWait())
    return true;
  queue.awaited += count;
  pthread_cond_broadcast(&queue.changed);
  bool isOk = true;
  while (isOk && mustWait())
    isOk = isStopping() ? call.fail(SLUICE_CANCELLED, "the queue runners are stopping")
                        : wait(queue, "has too few items");
  queue.awaited -= count;
  return isOk;
}

bool Waiter::dequeue(Queue &queue, int64_t count, int64_t flags, Items &items) {
  Guard guard(queue.mutex);
  if (!awaitItems(queue, count))
    return false;
  if (queue.size() < count && (!(flags & kUpTo) || queue.size() == 0)) {
    if (queue.endStatus != SLUICE_OUT_OF_RANGE)
      return call.fail(queue.endStatus, "%s", queue.endReason.text());
    return (flags & kMayEnd) ||
           call.fail(SLUICE_OUT_OF_RANGE,
                     "the queue '%s' is closed, and has %" PRId64 " of the %" PRId64 " items needed",
                     queue.name.data(), queue.size(), count);
  }
  if (!items.grow(std::min(count, queue.size())))
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  for (std::string_view &item : items)
    item = queue.pop();
  pthread_cond_broadcast(&queue.changed);
  return true;
}

} // namespace sluice::runtime
