#include "runtime/core/Context.h"

#include "runtime/base/Tensors.h"
#include "runtime/core/Instance.h"
#include "runtime/platform/FloatMode.h"

#include <algorithm>
#include <cinttypes>

using namespace sluice::runtime;

sluice_context::sluice_context(sluice_instance &instance)
    : instance(instance), buffers(instance.allocator), strings(instance.allocator),
      survivingStrings(instance.allocator), iterations(instance.allocator), outputRanks(instance.allocator),
      inputViews(instance.allocator), freshOutputs(instance.allocator), stringOutputs(instance.allocator),
      deliveries(instance.allocator), staticArena(instance.allocator), dynamicArena(instance.allocator),
      scratch(instance.allocator), held(instance.allocator), reserved(instance.allocator) {}

sluice_context::~sluice_context() {
  if (stream)
    stream->destroy();
}

/// Whether the entry can use the memory of a host's tensor as it is.
static bool isUsable(const sluice_tensor &tensor, const void *data, bool onGpu) {
  return isOnGpu(tensor) == onGpu && (!onGpu || reinterpret_cast<uintptr_t>(data) % kDeviceAlignment == 0);
}

static Direction getDirection(bool fromGpu, bool toGpu) {
  if (fromGpu && toGpu)
    return Direction::Within;
  return toGpu ? Direction::Upload : Direction::Download;
}

void sluice_context::receive(const sluice_tensor &input, bool onGpu, sluice_view &view) {
  view = {input.data, input.shape, input.rank, input.dtype};
  if (input.dtype == SLUICE_STRING && !receiveStrings(input, view))
    outOfMemory();
  if (isOnGpu(input) && countElements(input.shape, input.rank) > 0)
    stream->borrow(input.data);
  if (isUsable(input, input.data, onGpu) && !instance.allocator.isGuarded())
    return;
  int64_t bytes = countBytes(input.dtype, input.shape, input.rank);
  const void *source = std::exchange(view.data, getData(allocate(bytes, onGpu)));
  if (!isOk() || bytes == 0)
    return;
  if (instance.allocator.isGuarded()) {
    std::memcpy(view.data, source, bytes);
    return;
  }
  stream->copy(view.data, input.data, bytes, getDirection(isOnGpu(input), onGpu));
  if (!onGpu)
    stream->wait();
}

bool sluice_context::receiveStrings(const sluice_tensor &input, sluice_view &view) {
  int64_t count = countElements(input.shape, input.rank);
  view.data = strings.allocate(count * int64_t{sizeof(StringHandle)});
  for (int64_t index = 0; view.data && index < count; ++index) {
    auto [data, length] = static_cast<const sluice_string *>(input.data)[index];
    if (!makeString(strings, {data, length}, static_cast<StringHandle *>(view.data)[index]))
      return false;
  }
  return view.data != nullptr;
}

bool sluice_context::start(const sluice_entry_info &info) {
  if (!inputViews.reserve(info.input_count) || !freshOutputs.reserve(info.output_count) ||
      !stringOutputs.reserve(info.output_count))
    return false;
  if (instance.device && !stream) {
    stream = instance.device->createStream(*this);
    if (!stream)
      return false;
  }
  strings.clear();
  for (int32_t index = 0; index < info.output_count; ++index)
    freshOutputs[index].owner = nullptr;
  status = SLUICE_OK;
  if (stream)
    stream->start();
  return true;
}

sluice_status sluice_context::run(const sluice_entry &calledEntry, const sluice_tensor *const *inputs,
                                  sluice_tensor *const *outputs) {
  entry = &calledEntry;
  hostInputs = inputs;
  hostOutputs = outputs;
  if (!start(entry->info))
    return job ? job->conclude(SLUICE_RESOURCE_EXHAUSTED) : SLUICE_RESOURCE_EXHAUSTED;
  if (job)
    status = job->startCall(*this, inputs);
  for (int32_t index = 0; index < entry->info.input_count && isOk(); ++index) {
    sluice_view &view = inputViews[index];
    receive(*inputs[index], usesOnGpu(index), view);
    if (int32_t rank = entry->info.inputs[index].rank; view.rank < rank) {
      view.shape = strings.copy(withLeadingOnes(*inputs[index], rank).shape, rank);
      view.rank = rank;
      if (!view.shape)
        outOfMemory();
    }
  }
  if (isOk()) {
    KernelFloatMode mode;
    entry->function(this, inputViews.data());
  }
  // What came before a failure still runs, since variables may have been given its results.
  if (stream) {
    for (auto [target, source, bytes, direction] : deliveries)
      stream->copy(target, source, bytes, direction);
    deliveries.truncate(0);
    stream->finish();
  }
  if (job)
    status = job->conclude(status);
  finishOutputs();
  while (!held.empty())
    buffers.release(held.pop());
  buffers.endCall();
  if (++calls % kCallsBetweenTrims == 0)
    trim();
  return status;
}

void sluice_context::trim() {
  buffers.trim();
  strings.trim();
  survivingStrings.trim();
  for (Region *region : {&staticArena, &dynamicArena, &scratch})
    region->trim();
  if (stream)
    stream->trim();
}

char *sluice_context::Region::reserve(int64_t bytes) {
  demand.note(std::min(bytes, SLUICE_TOO_MANY_BYTES));
  return memory.reserve(bytes) ? memory.data() : nullptr;
}

void sluice_context::Region::trim() {
  if (demand.isFarBelow(memory.getCapacity()))
    memory.release();
}

void sluice_context::finishOutputs() {
  const sluice_entry_info &info = entry->info;
  for (int32_t index = 0; index < info.output_count && status == SLUICE_OK; ++index) {
    if (info.outputs[index].dtype != SLUICE_STRING)
      continue;
    const sluice_view &view = stringOutputs[index];
    const auto *handles = static_cast<const StringHandle *>(view.data);
    int64_t count = countElements(view.shape, view.rank);
    if (void *memory = getHostMemory(index, view.shape, countExportedBytes(instance.model, handles, count)))
      exportStrings(instance.model, handles, count, memory);
  }
  for (int32_t index = 0; index < info.output_count; ++index) {
    if (status == SLUICE_OK)
      commitOutput(*hostOutputs[index], freshOutputs[index]);
    else
      releaseTensor(&freshOutputs[index]);
  }
  while (!outputRanks.empty()) {
    auto [index, rank] = outputRanks.pop();
    if (sluice_tensor &output = *hostOutputs[index]; status == SLUICE_OK) {
      std::shift_left(output.shape, output.shape + output.rank, output.rank - rank);
      output.rank = rank;
    }
  }
}

bool sluice_context::isCancelled() const { return number > 0 && number <= instance.callsCancelled; }

bool sluice_context::poll() {
  if (isCancelled()) {
    fail(SLUICE_CANCELLED, Message().append("the call has been cancelled"));
    return false;
  }
  if (instance.timeoutMs <= 0 || caller == Caller::Runner)
    return true;
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  int64_t nanoseconds = (now.tv_sec - startTime.tv_sec) * 1'000'000'000 + now.tv_nsec - startTime.tv_nsec;
  if (nanoseconds / 1'000'000 < instance.timeoutMs)
    return true;
  fail(SLUICE_DEADLINE_EXCEEDED,
       Message().append("a loop is still running after %" PRId64 " ms", instance.timeoutMs));
  return false;
}

void sluice_context::fail(sluice_status failure, const Message &message) {
  status = sluice::runtime::fail(failure, message);
}

std::nullptr_t sluice_context::outOfMemory() {
  status = SLUICE_RESOURCE_EXHAUSTED;
  return nullptr;
}

char *sluice_context::getScratch(int64_t bytes) {
  char *memory = scratch.reserve(bytes);
  return memory ? memory : outOfMemory();
}

void *sluice_context::allocate(int64_t bytes, bool onGpu) {
  if (!onGpu)
    return hold(buffers.allocate(bytes));
  if (void *buffer = buffers.allocate(bytes, *instance.device))
    return hold(buffer);
  stream->wait();
  buffers.freeIdleOnDevice();
  return isOk() ? hold(buffers.allocate(bytes, *instance.device)) : nullptr;
}

void *sluice_context::getArena(int64_t index, int64_t bytes) {
  char *memory = (index == 0 ? staticArena : dynamicArena).reserve(bytes);
  return memory ? memory : outOfMemory();
}

void *sluice_context::hold(void *buffer) {
  if (buffer && held.push(buffer))
    return buffer;
  if (buffer)
    buffers.release(buffer);
  return outOfMemory();
}

void *sluice_context::take(void *buffer) {
  int64_t index = held.size() - 1;
  while (held[index] != buffer)
    --index;
  held[index] = held.back();
  held.pop();
  return buffer;
}

bool sluice_context::reserve(const int64_t *sizes, int64_t count) {
  if (std::ranges::find(reserved, entry) != reserved.end())
    return true;
  if (reserved.push(entry) &&
      std::all_of(sizes, sizes + count, [&](int64_t bytes) { return buffers.reserve(bytes); }))
    return true;
  outOfMemory();
  return false;
}

void *sluice_context::own(void *buffer, int64_t bytes, int64_t kept, int64_t variable) {
  bool isInVariable = variable >= 0 && instance.variables[variable].buffer == buffer;
  if (isInVariable)
    instance.hasStored.store(true, std::memory_order_relaxed);
  if (countReferences(buffer) == (isInVariable ? 2 : 1) && (bytes == kept || buffers.hasRoom(buffer, bytes)))
    return buffer;
  void *copy = allocate(bytes, isOnDevice(buffer));
  if (!copy)
    return nullptr;
  if (isOnDevice(buffer))
    stream->copy(getData(copy), getData(buffer), kept, Direction::Within);
  else
    std::memcpy(copy, buffer, kept);
  buffers.release(take(buffer));
  return copy;
}

void *sluice_context::getHostMemory(int64_t index, const int64_t *shape, int64_t bytes) {
  sluice_tensor &fresh = freshOutputs[index];
  status = prepareOutput(entry->info.outputs[index], shape, bytes, *hostOutputs[index], fresh,
                         instance.allocator, instance.device);
  if (status != SLUICE_OK)
    return nullptr;
  void *memory = fresh.owner ? fresh.data : hostOutputs[index]->data;
  if (isOnGpu(*hostOutputs[index]) && bytes > 0)
    stream->borrow(memory);
  return memory;
}

void *sluice_context::getOutput(int64_t index, const int64_t *shape) {
  const sluice_tensor_info &info = entry->info.outputs[index];
  int64_t bytes = countBytes(info.dtype, shape, info.rank);
  if (info.dtype == SLUICE_STRING) {
    sluice_view &view = stringOutputs[index];
    view = {hold(buffers.allocate(bytes)), strings.copy(shape, info.rank), info.rank, info.dtype};
    return view.shape ? view.data : outOfMemory();
  }
  void *target = getHostMemory(index, shape, bytes);
  bool onGpu = usesOnGpu(entry->info.input_count + index);
  if (!target || isUsable(*hostOutputs[index], target, onGpu))
    return target;
  void *source = getData(allocate(bytes, onGpu));
  Direction direction = getDirection(onGpu, isOnGpu(*hostOutputs[index]));
  return !source || deliveries.push({target, source, bytes, direction}) ? source : outOfMemory();
}

void *sluice_context::load(int64_t variable, int64_t *shape) {
  const sluice_variable &declared = instance.model.variables[variable];
  const Variable &state = instance.variables[variable];
  if (!state.buffer) {
    fail(SLUICE_FAILED_PRECONDITION, Message().append("variable '%s' has no value yet", declared.info.name));
    return nullptr;
  }
  std::copy_n(state.shape, declared.info.rank, shape);
  if (declared.info.dtype != SLUICE_STRING || declared.role == SLUICE_VARIABLE_TABLE) {
    retainBuffer(state.buffer);
    return hold(state.buffer);
  }
  // Kernels copy handles without holding their buffer, which a later store would free.
  int64_t count = countElements(shape, declared.info.rank);
  auto *handles = static_cast<StringHandle *>(hold(buffers.allocate(count * int64_t{sizeof(StringHandle)})));
  for (int64_t index = 0; handles && index < count; ++index)
    if (!makeString(strings, getString(instance.model, static_cast<StringHandle *>(state.buffer)[index]),
                    handles[index]))
      return outOfMemory();
  return handles;
}

bool sluice_context::store(int64_t variable, void *buffer, const int64_t *shape) {
  const sluice_tensor_info &info = instance.model.variables[variable].info;
  instance.hasStored.store(true, std::memory_order_relaxed);
  if (info.dtype == SLUICE_STRING)
    buffer = packStrings(buffers, countElements(shape, info.rank), [&](int64_t index) {
      return getString(instance.model, static_cast<StringHandle *>(buffer)[index]);
    });
  else
    retainBuffer(buffer);
  if (!buffer) {
    outOfMemory();
    return false;
  }
  instance.variables[variable].replace(buffer, shape, info.rank, buffers);
  return true;
}

bool sluice_context::launch(sluice_kernel_function *kernel, const void *arguments, int64_t units,
                            int64_t grain, int64_t scratchBytes) {
  if (job)
    job->advance();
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

bool sluice_rt_poll(sluice_context *context) { return context->poll(); }

void *sluice_rt_arena(sluice_context *context, int64_t index, int64_t bytes) {
  return context->getArena(index, bytes);
}

void *sluice_rt_allocate(sluice_context *context, int64_t bytes) {
  return context->allocate(bytes, /*onGpu=*/false);
}

bool sluice_rt_reserve(sluice_context *context, const int64_t *sizes, int64_t count) {
  return context->reserve(sizes, count);
}

void *sluice_rt_retain(sluice_context *context, void *buffer) {
  retainBuffer(buffer);
  return context->hold(buffer);
}

void *sluice_rt_own(sluice_context *context, void *buffer, int64_t bytes, int64_t kept, int64_t variable) {
  return context->own(buffer, bytes, kept, variable);
}

void sluice_rt_release(sluice_context *context, void *buffer) {
  context->buffers.release(context->take(buffer));
}

int64_t sluice_rt_has_value(sluice_context *context, int64_t variable) {
  return context->instance.variables[variable].buffer ? 1 : 0;
}

void *sluice_rt_output(sluice_context *context, int64_t index, const int64_t *shape) {
  return context->getOutput(index, shape);
}

void *sluice_rt_load(sluice_context *context, int64_t variable, int64_t *shape) {
  return context->load(variable, shape);
}

bool sluice_rt_store(sluice_context *context, int64_t variable, void *buffer, const int64_t *shape) {
  return context->store(variable, buffer, shape);
}

int64_t sluice_rt_threads(sluice_context *context) { return context->instance.threads.size(); }

bool sluice_rt_launch(sluice_context *context, sluice_kernel_function *kernel, const void *arguments,
                      int64_t units, int64_t grain, int64_t scratch_bytes) {
  return context->launch(kernel, arguments, units, grain, scratch_bytes);
}
