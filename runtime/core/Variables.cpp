#include "runtime/core/Variables.h"

#include "runtime/core/Error.h"
#include "runtime/core/Instance.h"
#include "runtime/core/Strings.h"
#include "runtime/core/Tensors.h"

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
  if (!items.grow(count))
    return false;
  std::ranges::fill(items, Variable{});
  return true;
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
  if (sluice_status status = checkOutput(value, info))
    return status;
  StateLock lock(instance, StateLock::Reads);
  const Variable &variable = instance.variables[index];
  if (!variable.buffer)
    return fail(SLUICE_FAILED_PRECONDITION, "variable '%s' has no value yet", name);

  const auto *handles = static_cast<const StringHandle *>(variable.buffer);
  int64_t count = countElements(variable.shape, info.rank);
  int64_t bytes = info.dtype == SLUICE_STRING ? countExportedBytes(instance.model, handles, count)
                                              : count * getDTypeBytes(info.dtype);
  sluice_tensor fresh;
  if (sluice_status status = prepareOutput(info, variable.shape, bytes, *value, fresh, instance.allocator))
    return status;
  commitOutput(*value, fresh);
  if (info.dtype == SLUICE_STRING)
    exportStrings(instance.model, handles, count, value->data);
  else
    std::memcpy(value->data, variable.buffer, bytes);
  return SLUICE_OK;
}

static void *copyToBuffer(const sluice_tensor &value, BufferPool &pool) {
  if (value.dtype == SLUICE_STRING)
    return packStrings(pool, countElements(value.shape, value.rank), [&](int64_t index) {
      auto [data, length] = static_cast<const sluice_string *>(value.data)[index];
      return std::string_view(data, length);
    });
  int64_t bytes = countBytes(value.dtype, value.shape, value.rank);
  void *buffer = pool.allocate(bytes);
  if (buffer && bytes > 0)
    std::memcpy(buffer, value.data, bytes);
  return buffer;
}

sluice_status setVariable(sluice_instance &instance, const char *name, const sluice_tensor *value) {
  int32_t index = 0;
  if (sluice_status status = findVariable(instance.model, name, index))
    return status;
  if (sluice_status status = checkInput(value, instance.model.variables[index].info))
    return status;
  BufferPool pool(instance.allocator);
  void *buffer = copyToBuffer(*value, pool);
  if (!buffer)
    return SLUICE_RESOURCE_EXHAUSTED;
  StateLock lock(instance, StateLock::Writes);
  instance.variables[index].replace(buffer, value->shape, value->rank, pool);
  return SLUICE_OK;
}

} // namespace sluice::runtime
