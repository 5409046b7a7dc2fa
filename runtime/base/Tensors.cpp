#include "runtime/base/Tensors.h"

#include "runtime/base/Error.h"
#include "sluice_rt.h"

#include <algorithm>
#include <cinttypes>
#include <iterator>
#include <span>

namespace sluice::runtime {

namespace {
struct DTypeFacts {
  int32_t dtype;
  int32_t bytes;
  const char *name;
};

/// What frees an output. Data on the host follows it.
struct Owner {
  Allocator allocator;
  sluice_device::Gift onDevice;
};
} // namespace

static constexpr DTypeFacts kDTypes[] = {
    {SLUICE_FLOAT32, 4, "float32"},     {SLUICE_FLOAT64, 8, "float64"},
    {SLUICE_INT32, 4, "int32"},         {SLUICE_INT64, 8, "int64"},
    {SLUICE_UINT8, 1, "uint8"},         {SLUICE_BOOL, 1, "bool"},
    {SLUICE_FLOAT16, 2, "float16"},     {SLUICE_BFLOAT16, 2, "bfloat16"},
    {SLUICE_INT8, 1, "int8"},           {SLUICE_INT16, 2, "int16"},
    {SLUICE_UINT16, 2, "uint16"},       {SLUICE_UINT32, 4, "uint32"},
    {SLUICE_UINT64, 8, "uint64"},       {SLUICE_STRING, 8, "string"},
    {SLUICE_COMPLEX64, 8, "complex64"}, {SLUICE_COMPLEX128, 16, "complex128"},
};

static DTypeFacts findDType(int32_t dtype) {
  const auto *found = std::ranges::find(kDTypes, dtype, &DTypeFacts::dtype);
  return found == std::end(kDTypes) ? DTypeFacts{dtype, 0, "of no known type"} : *found;
}

int64_t getDTypeBytes(int32_t dtype) { return findDType(dtype).bytes; }

const char *getDTypeName(int32_t dtype) { return findDType(dtype).name; }

int64_t countBytes(int32_t dtype, const int64_t *shape, int32_t rank) {
  int64_t bytes = getDTypeBytes(dtype);
  for (int32_t axis = 0; axis < rank; ++axis)
    if (__builtin_mul_overflow(bytes, shape[axis], &bytes) || bytes < 0 || bytes > SLUICE_TOO_MANY_BYTES)
      bytes = SLUICE_TOO_MANY_BYTES;
  return bytes;
}

sluice_tensor withLeadingOnes(sluice_tensor tensor, int32_t rank) {
  if (tensor.rank >= 0 && tensor.rank < rank) {
    std::fill(tensor.shape, std::shift_right(tensor.shape, tensor.shape + rank, rank - tensor.rank), 1);
    tensor.rank = rank;
  }
  return tensor;
}

static sluice_status refuse(const char *role, const sluice_tensor_info &info, const char *problem) {
  return fail(SLUICE_INVALID_ARGUMENT, Message().append("%s '%s' %s", role, info.name, problem));
}

static sluice_status checkMemory(const char *role, const sluice_tensor &tensor,
                                 const sluice_tensor_info &info, sluice_device *device) {
  if (isOnGpu(tensor) && device && info.dtype != SLUICE_STRING) {
    if (tensor.device_id != device->getNumber() || (tensor.data && !device->holds(tensor.data)))
      return refuse(role, info, "is not in the memory of the instance's GPU");
  } else if (tensor.device_type != 0 && tensor.device_type != SLUICE_DEVICE_CPU) {
    return refuse(role, info, "is not in the CPU's memory");
  }
  if ((reinterpret_cast<uintptr_t>(tensor.data) & (getDTypeBytes(info.dtype) - 1)) != 0)
    return refuse(role, info, "is not aligned to the size of its elements");
  return SLUICE_OK;
}

static bool hasShape(const sluice_tensor &tensor, const sluice_tensor_info &expected) {
  auto fits = [](int64_t size, int64_t wanted) {
    return wanted == SLUICE_DYNAMIC ? size >= 0 : size == wanted;
  };
  return tensor.rank == expected.rank &&
         std::equal(tensor.shape, tensor.shape + tensor.rank, expected.shape, fits);
}

sluice_status checkInput(const sluice_tensor *tensor, const sluice_tensor_info &expected,
                         sluice_device *device) {
  if (!tensor)
    return refuse("input", expected, "is a null pointer");
  if (tensor->dtype != expected.dtype) {
    Message problem;
    problem.append("must be %s, but is %s", getDTypeName(expected.dtype), getDTypeName(tensor->dtype));
    return refuse("input", expected, problem.text());
  }
  if (tensor->rank < 0 || tensor->rank > SLUICE_MAX_RANK)
    return refuse("input", expected, "has an impossible rank");
  if (!hasShape(*tensor, expected)) {
    Message problem;
    problem.append("must have the shape ").appendShape(expected.shape, expected.rank);
    problem.append(", but has ").appendShape(tensor->shape, tensor->rank);
    return refuse("input", expected, problem.text());
  }
  int64_t bytes = countBytes(tensor->dtype, tensor->shape, tensor->rank);
  if (bytes == SLUICE_TOO_MANY_BYTES)
    return refuse("input", expected, "has a shape that is too large for any memory");
  if (!tensor->data && bytes > 0)
    return refuse("input", expected, "has no data");
  if (sluice_status status = checkMemory("input", *tensor, expected, device);
      status || expected.dtype != SLUICE_STRING)
    return status;
  for (const sluice_string &text : std::span(static_cast<const sluice_string *>(tensor->data),
                                             countElements(tensor->shape, tensor->rank)))
    if ((!text.data && text.length > 0) || text.length >= SLUICE_TOO_MANY_BYTES)
      return refuse("input", expected, "has a string without data, or of an impossible length");
  return SLUICE_OK;
}

sluice_status checkOutput(const sluice_tensor *tensor, const sluice_tensor_info &expected,
                          sluice_device *device) {
  return tensor ? checkMemory("output", *tensor, expected, device)
                : refuse("output", expected, "is a null pointer");
}

/// `device` is null for memory on the host.
static bool allocateTensor(sluice_tensor &tensor, int64_t bytes, const Allocator &allocator,
                           sluice_device *device) {
  static_assert(sizeof(Owner) <= kAlignment);
  void *memory = allocator.allocate(kAlignment + (device ? 0 : bytes));
  if (!memory)
    return false;
  auto *owner = new (memory) Owner{allocator, device ? device->give(bytes) : sluice_device::Gift()};
  if (device && !owner->onDevice.memory) {
    allocator.release(memory);
    return false;
  }
  tensor.owner = owner;
  tensor.data = device ? owner->onDevice.memory : static_cast<char *>(memory) + kAlignment;
  tensor.capacity = bytes;
  if (device) {
    tensor.device_type = SLUICE_DEVICE_CUDA;
    tensor.device_id = device->getNumber();
  }
  return true;
}

sluice_status prepareOutput(const sluice_tensor_info &info, const int64_t *shape, int64_t bytes,
                            sluice_tensor &output, sluice_tensor &fresh, const Allocator &allocator,
                            sluice_device *device) {
  bool fits = output.data && std::cmp_greater_equal(output.capacity, bytes);
  bool replaces = !fits && (!output.data || output.owner);
  fresh = {};
  if (replaces && !allocateTensor(fresh, bytes, allocator, isOnGpu(output) ? device : nullptr))
    return SLUICE_RESOURCE_EXHAUSTED;
  sluice_tensor &tensor = replaces ? fresh : output;
  tensor.dtype = info.dtype;
  tensor.rank = info.rank;
  std::copy_n(shape, info.rank, tensor.shape);
  if (fits || replaces)
    return SLUICE_OK;
  Message message;
  message.append("output '%s' has the shape ", info.name).appendShape(shape, info.rank);
  message.append(" and needs %" PRId64 " bytes, but its capacity is %zu", bytes, output.capacity);
  return fail(SLUICE_INVALID_ARGUMENT, message);
}

void commitOutput(sluice_tensor &output, const sluice_tensor &fresh) {
  if (!fresh.owner)
    return;
  releaseTensor(&output);
  output = fresh;
}

void releaseTensor(sluice_tensor *tensor) {
  if (!tensor || !tensor->owner)
    return;
  auto *owner = static_cast<Owner *>(tensor->owner);
  if (owner->onDevice.memory)
    owner->onDevice.release(owner->onDevice);
  owner->allocator.destroy(owner);
  tensor->owner = nullptr;
  tensor->data = nullptr;
  tensor->capacity = 0;
}

} // namespace sluice::runtime
