// Tensors as the protocol buffer TensorProto.
#include "runtime/ops/text/Numbers.h"
#include "runtime/ops/text/Text.h"

#include <cinttypes>

using namespace sluice::runtime;

namespace {
enum TensorField : uint8_t { DType = 1, TensorShape = 2, Content = 4, StringValues = 8 };
/// A shape repeats the field `Dim`, each of which has a `DimSize`.
enum ShapeField : uint8_t { DimSize = 1, Dim = 2 };

/// Where a tensor that has no `Content` lists its values, and how they are packed.
struct ValueField {
  uint64_t number;
  /// Zero for varints.
  size_t packedBytes = 0;
};

struct ParsedTensor {
  uint64_t dtype = 0;
  int64_t shape[SLUICE_MAX_RANK] = {};
  int32_t rank = 0;
  std::string_view content;
};
} // namespace

SLUICE_OP(serialize_tensor) {
  const sluice_view &tensor = call.getInput(0);
  TextBuilder shape(call);
  TextBuilder dim(call);
  for (int64_t size : getShape(tensor)) {
    dim.truncate(0);
    if (size != 0)
      dim.writeVarintField(DimSize, size);
    shape.writeMessageField(Dim, dim);
  }
  TextBuilder message(call);
  message.writeVarintField(DType, tensor.dtype);
  message.writeMessageField(TensorShape, shape);
  int64_t count = countElements(tensor);
  if (tensor.dtype == SLUICE_STRING) {
    for (int64_t index = 0; index < count; ++index)
      message.writeBytesField(StringValues, call.text(0, index));
  } else if (count > 0) {
    const auto *bytes = static_cast<const char *>(tensor.data);
    message.writeBytesField(Content, {bytes, bytes + count * getDTypeBytes(tensor.dtype)});
  }
  return message.finish(call.output<StringHandle>(0).front());
}

static ValueField getValueField(int32_t dtype) {
  switch (dtype) {
  case SLUICE_FLOAT32:
    return {5, sizeof(float)};
  case SLUICE_FLOAT64:
    return {6, sizeof(double)};
  case SLUICE_STRING:
    return {StringValues};
  case SLUICE_COMPLEX64:
    return {9, sizeof(float)};
  case SLUICE_INT64:
    return {10};
  case SLUICE_BOOL:
    return {11};
  case SLUICE_COMPLEX128:
    return {12, sizeof(double)};
  case SLUICE_FLOAT16:
  case SLUICE_BFLOAT16:
    return {13};
  case SLUICE_UINT32:
    return {16};
  case SLUICE_UINT64:
    return {17};
  default:
    return {7};
  }
}

static bool readShape(std::string_view message, ParsedTensor &tensor) {
  WireReader dims(message);
  for (WireReader::Field dim; dims.readField(dim);) {
    if (dim.number != Dim)
      continue;
    int64_t size = 0;
    WireReader fields(dim.bytes);
    for (WireReader::Field field; fields.readField(field);)
      if (field.number == DimSize)
        size = static_cast<int64_t>(field.value);
    if (fields.hasFailed() || size < 0 || tensor.rank == SLUICE_MAX_RANK)
      return false;
    tensor.shape[tensor.rank++] = size;
  }
  return !dims.hasFailed();
}

static bool readHeader(std::string_view message, ParsedTensor &tensor) {
  WireReader reader(message);
  for (WireReader::Field field; reader.readField(field);) {
    if (field.number == DType)
      tensor.dtype = field.value;
    else if (field.number == Content)
      tensor.content = field.bytes;
    else if (field.number == TensorShape && !readShape(field.bytes, tensor))
      return false;
  }
  return !reader.hasFailed();
}

/// Writes the values that the message lists, as elements of output 0. False if it has failed the call.
static bool readValues(Call &call, TextBuilder &elements) {
  int32_t dtype = call.getOutput(0).dtype;
  ValueField values = getValueField(dtype);
  size_t width = getDTypeBytes(dtype) / (isComplex(dtype) ? 2 : 1);
  WireReader reader(call.text(0));
  for (WireReader::Field field; reader.readField(field);) {
    if (field.number != values.number)
      continue;
    if (dtype == SLUICE_STRING && !call.makeString(field.bytes, field.value))
      return false;
    if (dtype == SLUICE_STRING || !field.bytes.data()) {
      elements.writeFixed(field.value, width);
      continue;
    }
    WireReader packed(field.bytes);
    while (!packed.isAtEnd())
      elements.writeFixed(values.packedBytes ? packed.readFixed(values.packedBytes) : packed.readVarint(),
                          width);
    if (packed.hasFailed())
      return call.fail(SLUICE_INVALID_ARGUMENT, "the values of the tensor are malformed");
  }
  return elements.check();
}

/// Takes one string, and 1 to give the elements as a vector whatever their shape.
SLUICE_OP(parse_tensor) {
  const sluice_view &output = call.getOutput(0);
  ParsedTensor tensor;
  if (!readHeader(call.text(0), tensor) || std::cmp_not_equal(tensor.dtype, output.dtype))
    return call.fail(SLUICE_INVALID_ARGUMENT, "%s is not a serialized tensor of %s",
                     quote(call.text(0)).text(), getDTypeName(output.dtype));
  int64_t count = countElements(tensor.shape, tensor.rank);
  int64_t elementBytes = getDTypeBytes(output.dtype);
  TextBuilder listed(call);
  std::string_view given = tensor.content;
  if (given.empty()) {
    if (!readValues(call, listed))
      return false;
    given = slice(listed.view(), 0, std::min(std::ssize(listed) / elementBytes, count) * elementBytes);
  } else if (output.dtype == SLUICE_STRING || std::ssize(given) != count * elementBytes) {
    return call.fail(SLUICE_INVALID_ARGUMENT, "the content of the tensor does not fit its shape and type");
  }

  auto *bytes = static_cast<char *>(
      call.allocate(0, call.integer(1) ? std::span(&count, 1) : std::span(tensor.shape, tensor.rank)));
  if (!bytes)
    return false;
  // The last value that is listed stands for all that follow.
  std::ranges::copy(given, bytes);
  for (int64_t index = std::ssize(given); index < count * elementBytes; ++index)
    bytes[index] = given.empty() ? '\0' : bytes[index - elementBytes];
  if (output.dtype == SLUICE_BOOL)
    std::transform(bytes, bytes + count, bytes, [](char byte) { return byte != 0; });
  return true;
}
