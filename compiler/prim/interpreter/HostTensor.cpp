#include "compiler/prim/interpreter/HostTensor.h"

#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "runtime/base/Half.h"

#include <cstring>

using namespace mlir;

namespace sluice {

HostTensor::HostTensor(Type element, ArrayRef<int64_t> shape, std::nullptr_t)
    : element(element), dtype(sluice::getDType(element).value_or(SLUICE_FLOAT32)), shape(shape),
      count(llvm::product_of(shape)), width(getElementBytes(element)) {}

HostTensor::HostTensor(Type element, ArrayRef<int64_t> shape) : HostTensor(element, shape, nullptr) {
  // One spare byte, so that the data of an empty tensor is not null.
  auto bytes = std::make_shared<std::vector<char>>(count * width + 1);
  data = bytes->data();
  owner = bytes;
}

HostTensor HostTensor::copyOf(Type element, ArrayRef<int64_t> shape, const void *source) {
  HostTensor tensor(element, shape);
  std::copy_n(static_cast<const char *>(source), tensor.count * tensor.width, tensor.data);
  return tensor;
}

HostTensor HostTensor::fromConstant(ElementsAttr constant) {
  ConstantBytes source = getBytes(constant);
  ShapedType type = constant.getShapedType();
  if (source.splat || source.bytes.empty()) {
    HostTensor tensor(type.getElementType(), type.getShape());
    for (int64_t index = 0; index < tensor.count; ++index)
      llvm::copy(source.bytes, tensor.data + index * tensor.width);
    return tensor;
  }
  HostTensor tensor(type.getElementType(), type.getShape(), nullptr);
  tensor.data = const_cast<char *>(source.bytes.data());
  tensor.owner = source.owner;
  return tensor;
}

ConstantBytes HostTensor::toBytes() const {
  // Borrowed bytes may be released before the result is.
  HostTensor owned = owner ? *this : copyOf(element, shape, data);
  return {.bytes = ArrayRef<char>(owned.data, count * width), .owner = owned.owner};
}

ElementsAttr HostTensor::toConstant(StringRef name) const {
  ConstantBytes content = toBytes();
  return makeConstant(RankedTensorType::get(shape, element), content.bytes, content.owner, name);
}

HostTensor HostTensor::reshaped(ArrayRef<int64_t> newShape) const {
  assert(llvm::product_of(newShape) == count);
  HostTensor tensor = *this;
  tensor.shape.assign(newShape.begin(), newShape.end());
  return tensor;
}

/// A checkpoint does not align its tensors.
template <typename T>
static T load(const char *data, int64_t index) {
  T value;
  std::memcpy(&value, data + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
static void store(char *data, int64_t index, T value) {
  std::memcpy(data + index * sizeof(T), &value, sizeof(T));
}

double HostTensor::getReal(int64_t index) const {
  assert(0 <= index && index < count);
  switch (dtype) {
  case SLUICE_FLOAT32:
    return load<float>(data, index);
  case SLUICE_FLOAT64:
    return load<double>(data, index);
  case SLUICE_FLOAT16:
    return runtime::halfToFloat(load<uint16_t>(data, index));
  default:
    return runtime::bfloat16ToFloat(load<uint16_t>(data, index));
  }
}

void HostTensor::setReal(int64_t index, double value) {
  assert(0 <= index && index < count);
  auto single = static_cast<float>(value);
  if (dtype == SLUICE_FLOAT32)
    store(data, index, single);
  else if (dtype == SLUICE_FLOAT64)
    store(data, index, value);
  else
    store(data, index,
          dtype == SLUICE_FLOAT16 ? runtime::floatToHalf(single) : runtime::floatToBFloat16(single));
}

int64_t HostTensor::getInteger(int64_t index) const {
  assert(0 <= index && index < count);
  uint64_t bits = 0;
  std::memcpy(&bits, data + index * width, width);
  if (dtype == SLUICE_BOOL)
    return bits != 0 ? 1 : 0;
  return element.isUnsignedInteger() ? static_cast<int64_t>(bits) : llvm::SignExtend64(bits, 8 * width);
}

void HostTensor::setInteger(int64_t index, int64_t value) {
  assert(0 <= index && index < count);
  if (dtype == SLUICE_BOOL)
    value &= 1;
  std::memcpy(data + index * width, &value, width);
}

void HostTensor::copy(int64_t index, const HostTensor &source, int64_t sourceIndex, int64_t length) {
  assert(0 <= index && index + length <= count && 0 <= sourceIndex && sourceIndex + length <= source.count);
  if (length == 1 && width == sizeof(float)) // Most of a model's weights take this path.
    store(data, index, load<uint32_t>(source.data, sourceIndex));
  else
    std::memcpy(data + index * width, source.data + sourceIndex * width, length * width);
}

} // namespace sluice
