#include "runtime/core/Variables.h"

#include "runtime/base/Error.h"
#include "runtime/base/Tensors.h"
#include "runtime/core/Instance.h"
#include "runtime/core/Strings.h"

#include <span>

namespace sluice::runtime {

void Variable::replace(void *newBuffer, const int64_t *newShape, int32_t rank, BufferPool &pool) {
  if (void *previous = std::exchange(buffer, newBuffer))
    pool.release(previous);
  std::copy_n(newShape, rank, shape);
}

Variables::~Variables() {
  BufferPool released(allocator);
  for (const Variable &variable : items)
    if (variable.buffer)
      released.release(variable.buffer);
}

bool Variables::create(int64_t count) {
  if (!links.grow(count) || !items.grow(count))
    return false;
  for (int64_t index = 0; index < count; ++index) {
    items[index] = {};
    links[index] = &items[index];
  }
  return true;
}

/// Between memory of either kind.
static sluice_status copy(sluice_device *device, void *target, bool toGpu, const void *source, bool fromGpu,
                          int64_t bytes) {
  if (bytes == 0)
    return SLUICE_OK;
  if (toGpu)
    return device->copy(target, source, bytes, fromGpu ? Direction::Within : Direction::Upload);
  if (fromGpu)
    return device->copy(target, source, bytes, Direction::Download);
  std::memcpy(target, source, bytes);
  return SLUICE_OK;
}

/// Makes a variable hold a copy of `value`.
static sluice_status assign(const sluice_instance &instance, const sluice_tensor &value, bool onGpu,
                            Variable &variable) {
  BufferPool pool(instance.allocator);
  int64_t bytes = countBytes(value.dtype, value.shape, value.rank);
  auto getText = [&](int64_t index) {
    auto [data, length] = static_cast<const sluice_string *>(value.data)[index];
    return std::string_view(data, length);
  };
  void *buffer = nullptr;
  if (value.dtype == SLUICE_STRING)
    buffer = packStrings(pool, countElements(value.shape, value.rank), getText);
  else
    buffer = onGpu ? pool.allocate(bytes, *instance.device) : pool.allocate(bytes);
  if (!buffer)
    return SLUICE_RESOURCE_EXHAUSTED;
  sluice_status status = value.dtype == SLUICE_STRING ? SLUICE_OK
                                                      : copy(instance.device, getData(buffer), onGpu,
                                                             value.data, isOnGpu(value), bytes);
  variable.replace(buffer, value.shape, value.rank, pool);
  return status;
}

sluice_status copyVariable(const sluice_instance &instance, const sluice_tensor_info &info,
                           const Variable &source, Direction direction, Variable &target) {
  sluice_tensor value = {.data = getData(source.buffer),
                         .dtype = info.dtype,
                         .rank = info.rank,
                         .device_type =
                             direction == Direction::Upload ? SLUICE_DEVICE_CPU : SLUICE_DEVICE_CUDA};
  std::copy_n(source.shape, info.rank, value.shape);
  target.openRank = source.openRank;
  return assign(instance, value, direction != Direction::Download, target);
}

const sluice_tensor_info *describeVariable(const sluice_model &model, int32_t index) {
  for (const sluice_variable &variable : std::span(model.variables, model.variable_count))
    if (variable.role != SLUICE_VARIABLE_TABLE && variable.role != SLUICE_VARIABLE_FROZEN && index-- == 0)
      return &variable.info;
  return nullptr;
}

static sluice_status findVariable(const sluice_model &model, const char *name, int32_t &index) {
  if (!name)
    return fail(SLUICE_INVALID_ARGUMENT, "the variable's name is a null pointer");
  for (index = 0; index < model.variable_count; ++index) {
    const sluice_variable &variable = model.variables[index];
    if (variable.role == SLUICE_VARIABLE_TABLE || std::strcmp(variable.info.name, name) != 0)
      continue;
    if (variable.role != SLUICE_VARIABLE_FROZEN)
      return SLUICE_OK;
    return fail(SLUICE_FAILED_PRECONDITION,
                "variable '%s' is frozen, because no entry writes it; compile with --mutable '%s'", name,
                name);
  }
  return fail(SLUICE_NOT_FOUND, "the entries use no variable '%s'", name);
}

sluice_status getVariable(sluice_instance &instance, const char *name, sluice_tensor *value) {
  int32_t index = 0;
  if (sluice_status status = findVariable(instance.model, name, index))
    return status;
  const sluice_tensor_info &info = instance.model.variables[index].info;
  if (sluice_status status = checkOutput(value, info, instance.device))
    return status;
  if (const sluice_variable &declared = instance.model.variables[index]; !instance.holds(declared))
    return fail(SLUICE_FAILED_PRECONDITION, "variable '%s' is on rank %d", name, declared.process);
  StateLock lock(instance, StateLock::Reads);
  const Variable &variable = instance.variables[index];
  if (!variable.buffer)
    return fail(SLUICE_FAILED_PRECONDITION, "variable '%s' has no value yet", name);

  const auto *handles = static_cast<const StringHandle *>(variable.buffer);
  int64_t count = countElements(variable.shape, info.rank);
  int64_t bytes = info.dtype == SLUICE_STRING ? countExportedBytes(instance.model, handles, count)
                                              : count * getDTypeBytes(info.dtype);
  sluice_tensor fresh;
  if (sluice_status status =
          prepareOutput(info, variable.shape, bytes, *value, fresh, instance.allocator, instance.device))
    return status;
  commitOutput(*value, fresh);
  value->rank =
      static_cast<int32_t>(std::ranges::copy(variable.getShape(info), value->shape).out - value->shape);
  if (info.dtype != SLUICE_STRING)
    return copy(instance.device, value->data, isOnGpu(*value), getData(variable.buffer),
                isOnDevice(variable.buffer), bytes);
  exportStrings(instance.model, handles, count, value->data);
  return SLUICE_OK;
}

sluice_status setVariable(sluice_instance &instance, const char *name, const sluice_tensor *value) {
  int32_t index = 0;
  if (sluice_status status = findVariable(instance.model, name, index))
    return status;
  const sluice_variable &declared = instance.model.variables[index];
  int32_t openRank = value && instance.variables[index].openRank >= 0 ? value->rank : -1;
  sluice_tensor padded = openRank >= 0 ? withLeadingOnes(*value, declared.info.rank) : sluice_tensor{};
  value = openRank >= 0 ? &padded : value;
  if (sluice_status status = checkInput(value, declared.info, instance.device))
    return status;
  if (!instance.holds(declared))
    return SLUICE_OK;
  Variables fresh(instance.allocator);
  if (!fresh.create(1))
    return SLUICE_RESOURCE_EXHAUSTED;
  if (sluice_status status = assign(instance, *value, declared.on_gpu, fresh[0]))
    return status;
  fresh[0].openRank = openRank;
  StateLock lock(instance, StateLock::Writes);
  std::swap(instance.variables[index], fresh[0]);
  return SLUICE_OK;
}

} // namespace sluice::runtime
