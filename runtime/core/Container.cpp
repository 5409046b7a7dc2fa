#include "runtime/core/Container.h"

#include "runtime/base/Tensors.h"

#include <algorithm>

using namespace sluice::runtime;

/// Tables, random streams, `--state` and the places in data sets belong to one instance, unless it shares
/// all. An optimiser's slots go with their weights.
static bool isShared(const sluice_variable &variable, bool sharesAll) {
  std::string_view name = variable.info.name;
  return sharesAll || (variable.role != SLUICE_VARIABLE_TABLE &&
                       (!name.starts_with("_sluice/") || name.starts_with("_sluice/train/")));
}

static std::span<const sluice_variable> getVariables(const sluice_model &model) {
  return {model.variables, static_cast<size_t>(model.variable_count)};
}

sluice_status sluice_container::create(const sluice_allocator *functions, sluice_container **result) {
  if (!result)
    return fail(SLUICE_INVALID_ARGUMENT, "the place for the container is a null pointer");
  *result = nullptr;
  if (functions && !functions->allocate != !functions->release)
    return fail(SLUICE_INVALID_ARGUMENT, "an allocator needs both its functions");
  Allocator allocator(functions ? *functions : sluice_allocator{});
  *result = allocator.create<sluice_container>(allocator);
  return *result ? SLUICE_OK : SLUICE_RESOURCE_EXHAUSTED;
}

sluice_status sluice_container::check(const sluice_container *container) {
  if (!container)
    return fail(SLUICE_INVALID_ARGUMENT, "the container is a null pointer");
  if (container->layout != kLayout)
    return fail(SLUICE_FAILED_PRECONDITION,
                "the container comes from a model that another release of Sluice has compiled");
  return SLUICE_OK;
}

sluice_container::~sluice_container() {
  emptyVariables();
  while (queues)
    allocator.destroy(std::exchange(queues, queues->next));
  for (const SharedReader *shared = readers; shared; shared = shared->next)
    shared->reader->destroy();
}

void sluice_container::release() {
  if (--references == 0)
    allocator.destroy(this);
}

void sluice_container::emptyVariables() {
  BufferPool released(allocator);
  for (Shared *shared = variables; shared; shared = shared->next)
    if (void *buffer = std::exchange(shared->value.buffer, nullptr))
      released.release(buffer);
}

void sluice_container::reset() {
  pthread_rwlock_wrlock(&stateLock);
  ++resets;
  emptyVariables();
  for (Queue *queue = queues; queue; queue = queue->next)
    queue->restart(queue->settings.seed, queue->settings.seed2);
  for (const SharedReader *shared = readers; shared; shared = shared->next)
    shared->reader->restart();
  pthread_rwlock_unlock(&stateLock);
}

sluice_container::Shared *sluice_container::find(const char *name) const {
  Shared *shared = variables;
  while (shared && std::strcmp(shared->name, name) != 0)
    shared = shared->next;
  return shared;
}

Queue *sluice_container::findQueue(std::string_view name) const {
  Queue *queue = queues;
  while (queue && queue->name != name)
    queue = queue->next;
  return queue;
}

Cursor *sluice_container::shareReader(std::string_view name, Cursor *reader) {
  for (const SharedReader *shared = readers; shared; shared = shared->next) {
    if (shared->name == name) {
      reader->destroy();
      return shared->reader;
    }
  }
  SharedReader fresh = {readers, names.copy(name), reader};
  SharedReader *shared = fresh.name ? names.copy(&fresh, 1) : nullptr;
  if (!shared) {
    reader->destroy();
    return nullptr;
  }
  readers = shared;
  return reader;
}

sluice_status sluice_container::admit(const sluice_variable &variable) {
  const sluice_tensor_info &info = variable.info;
  bool isFrozen = variable.role == SLUICE_VARIABLE_FROZEN;
  if (variable.on_gpu)
    return fail(SLUICE_UNIMPLEMENTED, "variable '%s' is on the GPU, and a container holds only the host's",
                info.name);
  Shared *shared = find(info.name);
  if (!shared) {
    Shared fresh = {.next = variables, .name = names.copy(info.name)};
    shared = fresh.name ? names.copy(&fresh, 1) : nullptr;
    if (!shared)
      return SLUICE_RESOURCE_EXHAUSTED;
    variables = shared;
  }
  bool isInUse = shared->holders > 0 || shared->value.buffer;
  if (isFrozen ? isInUse : shared->freezers > 0)
    return fail(SLUICE_FAILED_PRECONDITION,
                "variable '%s' is frozen in %s, so it cannot be shared; compile that with --mutable '%s'",
                info.name, isFrozen ? "this model" : "another model of the container", info.name);
  if (!isInUse) {
    shared->dtype = info.dtype;
    shared->rank = info.rank;
    std::copy_n(info.shape, info.rank, shared->shape);
  }
  if (shared->dtype == info.dtype &&
      std::ranges::equal(std::span(shared->shape, shared->rank), std::span(info.shape, info.rank)))
    return SLUICE_OK;
  Message message;
  message.append("variable '%s' is %s", info.name, getDTypeName(info.dtype))
      .appendShape(info.shape, info.rank);
  return fail(SLUICE_INVALID_ARGUMENT,
              message.append(", but the container's is %s", getDTypeName(shared->dtype))
                  .appendShape(shared->shape, shared->rank));
}

void sluice_container::count(const sluice_model &model, bool sharesAll, int64_t change) {
  for (const sluice_variable &variable : getVariables(model))
    if (Shared *shared = isShared(variable, sharesAll) ? find(variable.info.name) : nullptr)
      (variable.role == SLUICE_VARIABLE_FROZEN ? shared->freezers : shared->holders) += change;
}

sluice_status sluice_container::enter(const sluice_model &model, bool sharesAll) {
  pthread_rwlock_wrlock(&stateLock);
  sluice_status status = SLUICE_OK;
  for (const sluice_variable &variable : getVariables(model))
    if (status == SLUICE_OK && isShared(variable, sharesAll))
      status = admit(variable);
  if (status == SLUICE_OK) {
    count(model, sharesAll, 1);
    ++references;
  }
  pthread_rwlock_unlock(&stateLock);
  return status;
}

void sluice_container::leave(const sluice_model &model, bool sharesAll) {
  pthread_rwlock_wrlock(&stateLock);
  count(model, sharesAll, -1);
  pthread_rwlock_unlock(&stateLock);
  release();
}

void sluice_container::share(const sluice_model &model, bool sharesAll, Variables &own, bool replaces) {
  for (int32_t index = 0; index < model.variable_count; ++index) {
    const sluice_variable &variable = model.variables[index];
    if (!isShared(variable, sharesAll) || variable.role == SLUICE_VARIABLE_FROZEN)
      continue;
    Variable &shared = find(variable.info.name)->value;
    if (replaces || !shared.buffer)
      std::swap(shared, own[index]);
    BufferPool released(allocator);
    if (void *unused = std::exchange(own[index].buffer, nullptr))
      released.release(unused);
    own.link(index, shared);
  }
}
