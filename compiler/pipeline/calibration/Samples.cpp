#include "compiler/pipeline/calibration/Samples.h"

#include "compiler/support/Errors.h"
#include "dialects/common/ElementTypes.h"
#include "runtime/formats/arrays/Elements.h"
#include "runtime/formats/arrays/Inputs.h"

using namespace mlir;
using sluice::runtime::Array;

namespace sluice {

/// For an input that takes any number of rows. It bounds the memory of a call.
static constexpr int64_t kRowsInCall = 8;

static Array takeRows(const Array &whole, int64_t first, int64_t count) {
  auto cut = [&]<typename Items>(const Items &items) {
    int64_t length = std::ssize(items) / whole.shape.front();
    return Items(items.begin() + first * length, items.begin() + (first + count) * length);
  };
  Array part = {whole.dtype, whole.shape, cut(whole.bytes), cut(whole.strings)};
  part.shape.front() = count;
  return part;
}

/// What the calls get. Nothing if the shape does not suit `wanted`.
static std::vector<Array> cutIntoCalls(const Array &whole, ArrayRef<int64_t> wanted) {
  ArrayRef<int64_t> shape = whole.shape;
  auto suits = [](ArrayRef<int64_t> given, ArrayRef<int64_t> sizes) {
    return llvm::equal(given, sizes,
                       [](int64_t own, int64_t size) { return own == size || ShapedType::isDynamic(size); });
  };
  if (wanted.size() < 2 && suits(shape, wanted))
    return {whole};
  bool isStack = !shape.empty() && suits(shape.drop_front(), wanted);
  if (!isStack && (shape.empty() || wanted.empty() || !suits(shape.drop_front(), wanted.drop_front())))
    return {};
  bool isOpen = !isStack && ShapedType::isDynamic(wanted.front());
  int64_t rows = isStack ? 1 : wanted.front();
  if (isOpen)
    rows = kRowsInCall;
  else if (rows == 0 || shape.front() % rows != 0)
    return {};
  std::vector<Array> parts;
  for (int64_t first = 0; first < shape.front(); first += rows) {
    Array &part = parts.emplace_back(takeRows(whole, first, std::min(rows, shape.front() - first)));
    if (isStack)
      part.shape.erase(part.shape.begin());
  }
  return parts;
}

static llvm::Expected<std::vector<Array>> readParts(const std::string &path, const Port &input,
                                                    bool isOnlyInput) {
  runtime::Result<Array> stored = runtime::readArrayFile(
      path, input.name, isOnlyInput ? runtime::OnlyArray::IfUnnamed : runtime::OnlyArray::Never);
  // As for `--input`, the only input may also go by its position.
  if (!stored && isOnlyInput)
    if (runtime::Result<Array> numbered = runtime::readArrayFile(path, "0", runtime::OnlyArray::Never))
      stored = std::move(numbered);
  if (!stored)
    return makeError("--calibrate: {0}", stored.getProblem().message);
  sluice_dtype dtype = getDType(input.type.getElementType()).value_or(SLUICE_STRING);
  runtime::Result<Array> array = runtime::convertDefaultType(std::move(*stored), dtype);
  if (!array)
    return makeError("--calibrate: the array '{0}' {1}", input.name, array.getProblem().message);
  if (!array->shape.empty() && array->shape.front() == 0)
    return makeError("--calibrate: the array '{0}' is empty", input.name);
  std::vector<Array> parts = cutIntoCalls(*array, input.type.getShape());
  if (array->dtype != dtype || parts.empty())
    return makeError(
        "--calibrate: the input '{0}' is {1}, but its array in {2} is {3}; give the inputs of all calls "
        "along a first axis",
        input.name, describeElement(input.type.getElementType()) + describeShape(input.type.getShape()), path,
        runtime::describeType(array->dtype, array->shape.data(), static_cast<int32_t>(array->shape.size())));
  return parts;
}

llvm::Expected<std::vector<Sample>> readSamples(const std::string &path, ArrayRef<Port> inputs) {
  if (inputs.size() > 1 && !StringRef(path).ends_with(".npz"))
    return makeError("--calibrate takes a .npz file, with an array for each of the {0} inputs",
                     inputs.size());
  std::vector<std::vector<Array>> parts(inputs.size());
  size_t calls = 1;
  for (auto [input, own] : llvm::zip_equal(inputs, parts)) {
    if (llvm::Error error = readParts(path, input, inputs.size() == 1).moveInto(own))
      return error;
    if (own.size() > 1 && calls > 1 && own.size() != calls)
      return makeError(
          "--calibrate: the array '{0}' has the inputs of {1} calls, but an earlier one those of {2}",
          input.name, own.size(), calls);
    calls = std::max(calls, own.size());
  }
  std::vector<Sample> samples(calls);
  for (auto [call, sample] : llvm::enumerate(samples))
    for (std::vector<Array> &own : parts)
      sample.push_back(own.size() == 1 ? own.front() : std::move(own[call]));
  return samples;
}

} // namespace sluice
