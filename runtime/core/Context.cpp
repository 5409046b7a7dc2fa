#include "runtime/core/Context.h"

#include "runtime/core/FloatMode.h"
#include "runtime/core/Instance.h"
#include "runtime/core/Tensors.h"

#include <algorithm>
#include <bit>
#include <cinttypes>

using namespace sluice::runtime;

sluice_context::sluice_context(sluice_instance &instance)
    : instance(instance), inputViews(instance.allocator), freshOutputs(instance.allocator),
      staticArena(instance.allocator), dynamicArena(instance.allocator), scratch(instance.allocator),
      buffers(instance.allocator), held(instance.allocator) {}

sluice_status sluice_context::run(const sluice_entry &calledEntry, const sluice_tensor *const *inputs,
                                  sluice_tensor *const *outputs) {
  const sluice_entry_info &info = calledEntry.info;
  if (!inputViews.reserve(info.input_count) || !freshOutputs.reserve(info.output_count))
    return SLUICE_RESOURCE_EXHAUSTED;
  for (int32_t index = 0; index < info.input_count; ++index) {
    const sluice_tensor &input = *inputs[index];
    inputViews[index] = {input.data, input.shape, input.rank, input.dtype};
  }
  for (int32_t index = 0; index < info.output_count; ++index)
    freshOutputs[index].owner = nullptr;
  entry = &calledEntry;
  hostOutputs = outputs;
  status = SLUICE_OK;
  {
    KernelFloatMode mode;
    entry->function(this, inputViews.data());
  }
  while (heldCount > 0)
    buffers.release(held[--heldCount]);
  buffers.endCall();
  finishOutputs();
  return status;
}

void sluice_context::finishOutputs() {
  for (int32_t index = 0; index < entry->info.output_count; ++index) {
    sluice_tensor &fresh = freshOutputs[index];
    if (!fresh.owner)
      continue;
    if (status != SLUICE_OK) {
      releaseTensor(&fresh);
      continue;
    }
    releaseTensor(hostOutputs[index]);
    *hostOutputs[index] = fresh;
  }
}

void sluice_context::fail(sluice_status failure, const Message &message) {
  status = sluice::runtime::fail(failure, message);
}

/// The allocator has already left its message.
std::nullptr_t sluice_context::outOfMemory() {
  status = SLUICE_RESOURCE_EXHAUSTED;
  return nullptr;
}

char *sluice_context::getScratch(int64_t bytes) {
  return scratch.reserve(bytes) ? scratch.data() : outOfMemory();
}

void *sluice_context::getArena(int64_t index, int64_t bytes) {
  Block<char> &arena = index == 0 ? staticArena : dynamicArena;
  return arena.reserve(bytes) ? arena.data() : outOfMemory();
}

bool sluice_context::canHoldAnother() {
  return held.reserve(static_cast<int64_t>(std::bit_ceil<uint64_t>(heldCount + 1)), heldCount);
}

void *sluice_context::allocate(int64_t bytes) {
  void *buffer = canHoldAnother() ? buffers.allocate(bytes) : nullptr;
  if (!buffer)
    return outOfMemory();
  held[heldCount++] = buffer;
  return buffer;
}

void sluice_context::release(void *buffer) {
  int64_t index = heldCount - 1;
  while (held[index] != buffer)
    --index;
  held[index] = held[--heldCount];
  buffers.release(buffer);
}

void *sluice_context::getOutput(int64_t index, const int64_t *shape) {
  const sluice_tensor_info &info = entry->info.outputs[index];
  int64_t bytes = countBytes(info.dtype, shape, info.rank);
  sluice_tensor *tensor = hostOutputs[index];
  bool fits = tensor->data && std::cmp_greater_equal(tensor->capacity, bytes);
  if (!fits && (!tensor->data || tensor->owner)) {
    tensor = &freshOutputs[index];
    *tensor = {};
    if (!allocateTensor(*tensor, bytes, instance.allocator))
      return outOfMemory();
    fits = true;
  }
  tensor->dtype = info.dtype;
  tensor->rank = info.rank;
  std::copy_n(shape, info.rank, tensor->shape);
  if (fits)
    return tensor->data;
  Message message;
  message.append("output '%s' has the shape ", info.name).appendShape(shape, info.rank);
  message.append(" and needs %" PRId64 " bytes, but its capacity is %zu", bytes, tensor->capacity);
  fail(SLUICE_INVALID_ARGUMENT, message);
  return nullptr;
}

void *sluice_context::load(int64_t variable, int64_t *shape) {
  const sluice_tensor_info &info = instance.model.variables[variable];
  const Variable &state = instance.variables[variable];
  if (!state.buffer) {
    fail(SLUICE_FAILED_PRECONDITION, Message().append("variable '%s' has no value yet", info.name));
    return nullptr;
  }
  if (!canHoldAnother())
    return outOfMemory();
  retainBuffer(state.buffer);
  held[heldCount++] = state.buffer;
  std::copy_n(state.shape, info.rank, shape);
  return state.buffer;
}

void sluice_context::store(int64_t variable, void *buffer, const int64_t *shape) {
  Variable &state = instance.variables[variable];
  retainBuffer(buffer);
  if (void *previous = std::exchange(state.buffer, buffer))
    buffers.release(previous);
  std::copy_n(shape, instance.model.variables[variable].rank, state.shape);
}

bool sluice_context::launch(sluice_kernel_function *kernel, const void *arguments, int64_t units,
                            int64_t grain, int64_t scratchBytes) {
  if (units <= 0)
    return true;
  scratchBytes = alignUp(std::min(scratchBytes, SLUICE_TOO_MANY_BYTES));
  char *memory = getScratch(scratchBytes * instance.threads.size());
  if (!memory)
    return false;
  instance.threads.run({kernel, arguments, units, std::max<int64_t>(grain, 1), memory, scratchBytes});
  return true;
}

void sluice_rt_fail(sluice_context *context, sluice_status status, const char *message,
                    const int64_t *values) {
  Message text;
  while (const char *hole = std::strstr(message, "{}")) {
    text.append("%.*s%" PRId64, static_cast<int>(hole - message), message, *values++);
    message = hole + 2;
  }
  context->fail(status, text.append("%s", message));
}

void *sluice_rt_arena(sluice_context *context, int64_t index, int64_t bytes) {
  return context->getArena(index, bytes);
}

void *sluice_rt_allocate(sluice_context *context, int64_t bytes) { return context->allocate(bytes); }

void sluice_rt_release(sluice_context *context, void *buffer) { context->release(buffer); }

void *sluice_rt_output(sluice_context *context, int64_t index, const int64_t *shape) {
  return context->getOutput(index, shape);
}

void *sluice_rt_load(sluice_context *context, int64_t variable, int64_t *shape) {
  return context->load(variable, shape);
}

void sluice_rt_store(sluice_context *context, int64_t variable, void *buffer, const int64_t *shape) {
  context->store(variable, buffer, shape);
}

bool sluice_rt_launch(sluice_context *context, sluice_kernel_function *kernel, const void *arguments,
                      int64_t units, int64_t grain, int64_t scratch_bytes) {
  return context->launch(kernel, arguments, units, grain, scratch_bytes);
}
