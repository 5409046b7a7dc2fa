#include "runtime/core/Instance.h"

#include "runtime/base/Tensors.h"
#include "runtime/core/Context.h"
#include "runtime/platform/CpuFeatures.h"
#include "runtime/platform/Processors.h"

#include <algorithm>
#include <span>

using namespace sluice::runtime;

StateLock::StateLock(sluice_instance &instance, Access access)
    : lock(instance.container ? instance.container->stateLock : instance.stateLock), access(access) {
  acquire();
}

void StateLock::acquire() {
  if (access == Writes)
    pthread_rwlock_wrlock(&lock);
  else if (access == Reads)
    pthread_rwlock_rdlock(&lock);
}

void StateLock::release() {
  if (access != None)
    pthread_rwlock_unlock(&lock);
}

static sluice_status refuse(const char *problem) {
  return fail(SLUICE_INVALID_ARGUMENT, Message().append("%s", problem));
}

/// Takes the fields that the host's version of the struct has, and defaults for the rest.
static sluice_status readOptions(const sluice_options *given, sluice_options &options) {
  if (!given)
    return SLUICE_OK;
  if (given->struct_size < offsetof(sluice_options, allocator))
    return refuse("options must start from SLUICE_DEFAULT_OPTIONS, which sets struct_size");
  std::memcpy(&options, given, std::min(given->struct_size, sizeof options));
  if (options.threads < 0 || options.threads > kMostThreads)
    return fail(SLUICE_INVALID_ARGUMENT, Message().append("threads must be from 0 to %d", kMostThreads));
  if (!options.allocator.allocate != !options.allocator.release)
    return refuse("an allocator needs both its functions");
  if (options.timeout_ms < SLUICE_NEVER_WAIT)
    return refuse("timeout_ms must be positive, 0 or SLUICE_NEVER_WAIT");
  if (options.seed < SLUICE_FRESH_SEED)
    return refuse("seed must be positive, 0 or SLUICE_FRESH_SEED");
  if (options.container && options.allocator.allocate)
    return refuse("an instance in a container uses the container's allocator, and can have none of its own");
  return options.container ? sluice_container::check(options.container) : SLUICE_OK;
}

sluice_status sluice_instance::create(const sluice_model &model, const sluice_options *options,
                                      sluice_instance **result) {
  if (!result)
    return refuse("the place for the instance is a null pointer");
  *result = nullptr;
  sluice_options chosen = SLUICE_DEFAULT_OPTIONS;
  if (sluice_status status = readOptions(options, chosen))
    return status;
  if (sluice_status status = checkCpuFeatures(model.cpu_features))
    return status;

  Allocator allocator =
      chosen.container ? chosen.container->allocator : Allocator(chosen.allocator, model.is_guarded != 0);
  if (chosen.threads == 0)
    chosen.threads = std::min(countProcessors(), kMostThreads);
  auto *instance = allocator.create<sluice_instance>(model, allocator, chosen);
  if (!instance)
    return SLUICE_RESOURCE_EXHAUSTED;
  sluice_status status = chosen.container ? chosen.container->enter(model, instance->sharesAll) : SLUICE_OK;
  if (status == SLUICE_OK)
    instance->container = chosen.container;
  if (status == SLUICE_OK)
    status = instance->openDevices(chosen.gpu);
  if (status == SLUICE_OK)
    status = instance->chooseSeed(chosen.seed);
  if (status == SLUICE_OK)
    status = instance->initialize(/*replacesShared=*/false);
  if (status != SLUICE_OK) {
    destroy(instance);
    return status;
  }
  *result = instance;
  return SLUICE_OK;
}

sluice_status sluice_instance::openDevices(int32_t gpu) {
  if (sluice_status status = model.job ? model.job->open(this) : SLUICE_OK)
    return status;
  bool hasGpu = model.gpu && (!job || model.job->has_gpu[job->process]);
  return conclude(hasGpu ? model.gpu->open(this, gpu) : SLUICE_OK);
}

sluice_status sluice_instance::chooseSeed(int64_t given) {
  sluice_status status = seed.choose(given);
  return conclude(status == SLUICE_OK && job ? job->broadcast(&seed, sizeof seed) : status);
}

void sluice_instance::destroy(sluice_instance *instance) {
  if (!instance)
    return;
  sluice_container *container = instance->container;
  const sluice_model &model = instance->model;
  bool sharesAll = instance->sharesAll;
  instance->allocator.destroy(instance);
  if (container)
    container->leave(model, sharesAll);
}

sluice_instance::sluice_instance(const sluice_model &model, const Allocator &hostAllocator,
                                 const sluice_options &options)
    : model(model), allocator(hostAllocator), variables(allocator), carried(allocator),
      threads(options.threads, allocator), timeoutMs(options.timeout_ms),
      sharesAll(options.container && options.shares_all != 0), allowsCapture(options.allows_capture != 0),
      resources(*this), runners(*this) {}

sluice_instance::~sluice_instance() {
  Runners::Pause pause(runners);
  while (contexts)
    allocator.destroy(std::exchange(contexts, contexts->next));
  if (job)
    job->destroy();
  if (!device)
    return;
  Variables(allocator).swap(variables); // Their memory may be the device's.
  device->destroy();
}

/// The initializers work on variables of the instance's own, so they harm nothing that a container holds.
sluice_status sluice_instance::initialize(bool replacesShared) {
  Variables previous(allocator);
  if (!previous.create(model.variable_count))
    return conclude(SLUICE_RESOURCE_EXHAUSTED);
  Runners::Pause pause(runners);
  StateLock lock(*this, StateLock::Writes);
  if (container && !replacesShared && !isOutdated())
    return SLUICE_OK;
  variables.swap(previous);
  resources.restart(replacesShared);
  for (const sluice_entry &entry : std::span(model.initializers, model.initializer_count)) {
    if (sluice_status status =
            entry.fills ? SLUICE_OK : run(entry, Caller::Initializer, 0, lock, nullptr, nullptr)) {
      variables.swap(previous);
      return status;
    }
  }
  if (container) {
    container->share(model, sharesAll, variables, replacesShared);
    resetsSeen = container->resets.load();
  }
  Bundle(allocator).swap(carried);
  return SLUICE_OK;
}

static bool overlaps(const sluice_tensor &output, const sluice_tensor &other, size_t otherBytes) {
  auto start = reinterpret_cast<uintptr_t>(output.data);
  auto otherStart = reinterpret_cast<uintptr_t>(other.data);
  if (&output == &other)
    return true;
  return output.data && other.data &&
         std::max(start, otherStart) < std::min(start + output.capacity, otherStart + otherBytes);
}

/// Kernels write an output while they still read the inputs and other outputs, so each needs its own memory.
static sluice_status checkApart(const sluice_entry_info &entry, int32_t index,
                                const sluice_tensor *const *inputs, sluice_tensor *const *outputs) {
  auto refuseSharing = [&](const char *role, const char *name) {
    Message message;
    message.append("output '%s' shares its memory with %s '%s'", entry.outputs[index].name, role, name);
    return fail(SLUICE_INVALID_ARGUMENT, message);
  };
  for (int32_t other = 0; other < entry.input_count; ++other) {
    const sluice_tensor &input = *inputs[other];
    if (overlaps(*outputs[index], input, countBytes(input.dtype, input.shape, input.rank)))
      return refuseSharing("input", entry.inputs[other].name);
  }
  for (int32_t other = 0; other < index; ++other)
    if (overlaps(*outputs[index], *outputs[other], outputs[other]->capacity))
      return refuseSharing("output", entry.outputs[other].name);
  return SLUICE_OK;
}

sluice_status sluice_instance::checkCall(int32_t index, const sluice_tensor *const *inputs,
                                         sluice_tensor *const *outputs) const {
  if (index < 0 || index >= model.entry_count)
    return fail(SLUICE_INVALID_ARGUMENT, Message().append("the model has no entry number %d", index));
  const sluice_entry_info &info = model.entries[index].info;
  if ((info.input_count > 0 && !inputs) || (info.output_count > 0 && !outputs))
    return refuse("the list of inputs or outputs is a null pointer");
  for (int32_t input = 0; input < info.input_count; ++input) {
    sluice_tensor_info expected = info.inputs[input];
    // All sizes of such an input are dynamic.
    if (const auto *isOpen = model.entries[index].open_inputs; isOpen && isOpen[input] && inputs[input])
      expected.rank = std::clamp(inputs[input]->rank, 0, expected.rank);
    if (sluice_status status = checkInput(inputs[input], expected, device))
      return status;
  }
  for (int32_t output = 0; output < info.output_count; ++output) {
    if (sluice_status status = checkOutput(outputs[output], info.outputs[output], device))
      return status;
    if (sluice_status status = checkApart(info, output, inputs, outputs))
      return status;
  }
  return SLUICE_OK;
}

sluice_status sluice_instance::call(int32_t index, const sluice_tensor *const *inputs,
                                    sluice_tensor *const *outputs) {
  if (sluice_status status = checkCall(index, inputs, outputs))
    return conclude(status);
  return runLocked(model.entries[index], Caller::Host, inputs, outputs);
}

sluice_status sluice_instance::runLocked(const sluice_entry &entry, Caller caller,
                                         const sluice_tensor *const *inputs, sluice_tensor *const *outputs) {
  StateLock::Access access = entry.reads_state ? StateLock::Reads : StateLock::None;
  // The messages of two calls would mix.
  bool isExclusive = entry.writes_state || (job && caller == Caller::Host);
  int64_t number = caller == Caller::Host ? ++callsStarted : 0;
  StateLock lock(*this, isExclusive ? StateLock::Writes : access);
  return run(entry, caller, number, lock, inputs, outputs);
}

void sluice_instance::cancel() {
  {
    Guard guard(contextLock);
    callsCancelled = callsStarted.load();
    for (sluice_context *context = contexts; context; context = context->next)
      context->isAlert.store(1, std::memory_order_release);
  }
  resources.wakeAll();
}

sluice_status sluice_instance::run(const sluice_entry &entry, Caller caller, int64_t number, StateLock &lock,
                                   const sluice_tensor *const *inputs, sluice_tensor *const *outputs) {
  sluice_context *context = borrowContext();
  if (!context)
    return caller == Caller::Runner ? SLUICE_RESOURCE_EXHAUSTED : conclude(SLUICE_RESOURCE_EXHAUSTED);
  context->job = caller == Caller::Runner ? nullptr : job;
  context->caller = caller;
  context->lock = &lock;
  context->number = number;
  if (timeoutMs > 0)
    clock_gettime(CLOCK_MONOTONIC, &context->startTime);
  const sluice_entry &own = entry.others && getRank() > 0 ? entry.others[getRank() - 1] : entry;
  // It may have been cancelled while it waited for the lock.
  if (timeoutMs > 0 || context->isCancelled())
    context->isAlert.store(1, std::memory_order_relaxed);
  sluice_status status = context->run(own, inputs, outputs);
  returnContext(context);
  return status;
}

sluice_context *sluice_instance::borrowContext() {
  Guard guard(contextLock);
  if (idleContexts) {
    idleContexts->isAlert.store(0, std::memory_order_relaxed);
    return std::exchange(idleContexts, idleContexts->nextIdle);
  }
  auto *context = allocator.create<sluice_context>(*this);
  if (context)
    context->next = std::exchange(contexts, context);
  return context;
}

void sluice_instance::returnContext(sluice_context *context) {
  Guard guard(contextLock);
  context->nextIdle = std::exchange(idleContexts, context);
  context->idleSince = ++callsEnded;
  if (callsEnded % kCallsBetweenTrims != 0)
    return;
  // A context that was made for a burst of calls side by side has no call of its own to trim it.
  for (sluice_context *idle = idleContexts; idle; idle = idle->nextIdle)
    if (callsEnded - idle->idleSince >= kCallsBetweenTrims)
      idle->trim();
}
