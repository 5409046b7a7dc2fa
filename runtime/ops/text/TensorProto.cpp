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

/// Writes the elements of input 0 from `first` on, as a tensor of `sizes`. Strings that are `packed` go into
/// the content: first all their lengths, and then their bytes.
static void writeTensor(Call &call, std::span<const int64_t> sizes, int64_t first, bool packed,
                        TextBuilder &message) {
  const sluice_view &tensor = call.getInput(0);
  TextBuilder shape(call);
  TextBuilder dim(call);
  for (int64_t size : sizes) {
    dim.truncate(0);
    if (size != 0)
      dim.writeVarintField(DimSize, size);
    shape.writeMessageField(Dim, dim);
  }
  message.writeVarintField(DType, tensor.dtype);
  message.writeMessageField(TensorShape, shape);
  int64_t count = countElements(sizes.data(), static_cast<int32_t>(sizes.size()));
  if (tensor.dtype == SLUICE_STRING && packed && count > 0) {
    TextBuilder content(call);
    for (int64_t index = first; index < first + count; ++index)
      content.writeVarint(call.text(0, index).size());
    for (int64_t index = first; index < first + count; ++index)
      content.writeBytes(call.text(0, index));
    message.writeMessageField(Content, content);
  } else if (tensor.dtype == SLUICE_STRING) {
    for (int64_t index = first; index < first + count; ++index)
      message.writeBytesField(StringValues, call.text(0, index));
  } else if (count > 0) {
    const char *bytes = static_cast<const char *>(tensor.data) + first * getDTypeBytes(tensor.dtype);
    message.writeBytesField(Content, {bytes, bytes + count * getDTypeBytes(tensor.dtype)});
  }
}

SLUICE_OP(serialize_tensor) {
  return buildStrings(call, [&](int64_t, TextBuilder &message) {
    writeTensor(call, getShape(call.getInput(0)), 0, /*packed=*/false, message);
    return true;
  });
}

/// Takes a tensor and splits. Gives a string for the rows between each two.
SLUICE_OP(serialize_runs) {
  const sluice_view &tensor = call.getInput(0);
  std::span<const int64_t> splits = call.input<int64_t>(1);
  if (tensor.rank > SLUICE_MAX_RANK)
    return call.fail(SLUICE_INVALID_ARGUMENT, "a tensor of rank %d cannot be serialized", tensor.rank);
  int64_t sizes[SLUICE_MAX_RANK];
  std::ranges::copy(getShape(tensor), sizes);
  int64_t rowLength = countElements(tensor.shape + 1, tensor.rank - 1);
  return checkSplits(call, splits, tensor.shape[0]) &&
         buildStrings(call, [&](int64_t run, TextBuilder &message) {
           sizes[0] = splits[run + 1] - splits[run];
           writeTensor(call, std::span(sizes, tensor.rank), splits[run] * rowLength, /*packed=*/true,
                       message);
           return true;
         });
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

/// That of the first string. Zero if there is none or it is malformed, which the parser then reports.
SLUICE_OP(parsed_rank) {
  ParsedTensor tensor;
  bool isRead = countElements(call.getInput(0)) > 0 && readHeader(call.text(0), tensor);
  call.output<int64_t>(0).front() = isRead ? tensor.rank : 0;
  return true;
}

/// Writes the values that the message lists, as elements of output 0. False if it has failed the call.
static bool readValues(Call &call, std::string_view message, TextBuilder &elements) {
  int32_t dtype = call.getOutput(0).dtype;
  ValueField values = getValueField(dtype);
  size_t width = getDTypeBytes(dtype) / (isComplex(dtype) ? 2 : 1);
  WireReader reader(message);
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

/// Writes the handles of `count` packed strings. False if it has failed the call.
static bool unpackStrings(Call &call, std::string_view content, int64_t count, TextBuilder &handles) {
  WireReader lengths(content);
  WireReader texts(content);
  for (int64_t index = 0; index < count && !texts.hasFailed(); ++index)
    texts.readVarint();
  for (int64_t index = 0; index < count && !texts.hasFailed(); ++index) {
    StringHandle handle = 0;
    if (!call.makeString(texts.readBytes(lengths.readVarint()), handle))
      return false;
    handles.writeFixed(handle, sizeof handle);
  }
  return (!texts.hasFailed() && texts.isAtEnd())
             ? handles.check()
             : call.fail(SLUICE_INVALID_ARGUMENT, "the strings of the tensor are malformed");
}

/// False if it has failed the call.
static bool parseHeader(Call &call, std::string_view message, ParsedTensor &tensor) {
  int32_t dtype = call.getOutput(0).dtype;
  return (readHeader(message, tensor) && std::cmp_equal(tensor.dtype, dtype) &&
          countBytes(dtype, tensor.shape, tensor.rank) < SLUICE_TOO_MANY_BYTES) ||
         call.fail(SLUICE_INVALID_ARGUMENT, "%s is not a serialized tensor of %s", quote(message).text(),
                   getDTypeName(dtype));
}

/// Writes the elements at `bytes`, and moves that past them. False if it has failed the call.
static bool parseElements(Call &call, std::string_view message, const ParsedTensor &tensor, char *&bytes) {
  int32_t dtype = call.getOutput(0).dtype;
  int64_t count = countElements(tensor.shape, tensor.rank);
  int64_t elementBytes = getDTypeBytes(dtype);
  TextBuilder listed(call);
  std::string_view given = tensor.content;
  if (given.empty()) {
    if (!readValues(call, message, listed))
      return false;
    given = slice(listed.view(), 0, std::min(std::ssize(listed) / elementBytes, count) * elementBytes);
  } else if (dtype == SLUICE_STRING) {
    if (!unpackStrings(call, given, count, listed))
      return false;
    given = listed.view();
  } else if (std::ssize(given) != count * elementBytes) {
    return call.fail(SLUICE_INVALID_ARGUMENT, "the content of the tensor does not fit its shape and type");
  }
  // The last value that is listed stands for all that follow.
  std::ranges::copy(given, bytes);
  for (int64_t index = std::ssize(given); index < count * elementBytes; ++index)
    bytes[index] = given.empty() ? '\0' : bytes[index - elementBytes];
  if (dtype == SLUICE_BOOL)
    std::transform(bytes, bytes + count, bytes, [](char byte) { return byte != 0; });
  bytes += count * elementBytes;
  return true;
}

/// Takes one string, and 1 to give the elements as a vector whatever their shape.
SLUICE_OP(parse_tensor) {
  ParsedTensor tensor;
  if (!parseHeader(call, call.text(0), tensor))
    return false;
  int64_t count = countElements(tensor.shape, tensor.rank);
  auto *bytes = static_cast<char *>(
      call.allocate(0, call.integer(1) ? std::span(&count, 1) : std::span(tensor.shape, tensor.rank)));
  return bytes && parseElements(call, call.text(0), tensor, bytes);
}

/// Joins the tensors in some strings along their first axis, and gives the splits between them.
SLUICE_OP(parse_runs) {
  int64_t count = countElements(call.getInput(0));
  int32_t rank = call.getOutput(0).rank;
  auto *splits = allocateVector<int64_t>(call, 1, count + 1);
  if (!splits)
    return false;
  splits[0] = 0;
  int64_t sizes[SLUICE_MAX_RANK] = {};
  for (int64_t run = 0; run < count; ++run) {
    ParsedTensor tensor;
    if (!parseHeader(call, call.text(0, run), tensor))
      return false;
    if (tensor.rank != rank || (run > 0 && !std::equal(sizes + 1, sizes + rank, tensor.shape + 1)) ||
        __builtin_add_overflow(splits[run], tensor.shape[0], &splits[run + 1]))
      return call.fail(SLUICE_INVALID_ARGUMENT,
                       "the items must have rank %d, and differ only in their first size", rank);
    std::ranges::copy(tensor.shape, sizes);
  }
  sizes[0] = splits[count];
  auto *bytes = static_cast<char *>(call.allocate(0, std::span(sizes, rank)));
  for (int64_t run = 0; bytes && run < count; ++run)
    if (ParsedTensor tensor;
        !readHeader(call.text(0, run), tensor) || !parseElements(call, call.text(0, run), tensor, bytes))
      return false;
  return bytes != nullptr;
}
