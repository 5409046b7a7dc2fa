#include "runtime/program/JoinedOutput.h"

#include "runtime/base/Tensors.h"
#include "runtime/formats/arrays/Elements.h"

#include <algorithm>
#include <cmath>

namespace sluice::runtime {

Outcome JoinedOutput::adoptShape(int32_t dtype, std::vector<int64_t> shape) {
  if (rowsAdded > 0 && shape != array.shape)
    return Problem{"has other sizes in each batch"};
  array.dtype = dtype;
  array.shape = std::move(shape);
  return std::nullopt;
}

static void copyElements(const sluice_tensor &source, int64_t from, int64_t count, Array &target,
                         int64_t to) {
  if (source.dtype != SLUICE_STRING) {
    int64_t width = getDTypeBytes(source.dtype);
    std::copy_n(static_cast<const char *>(source.data) + from * width, count * width,
                target.bytes.data() + to * width);
    return;
  }
  for (auto [text, length] : std::span(static_cast<const sluice_string *>(source.data) + from, count))
    target.strings[to++].assign(text, length);
}

/// Both tensors are taken as [outer, rows, inner].
Outcome JoinedOutput::placeRows(const sluice_tensor &output, std::span<const int64_t> rows, int64_t size) {
  std::vector<int64_t> shape(output.shape, output.shape + output.rank);
  if (rule.joining == Joining::Stack)
    shape.insert(shape.begin(), 1);
  int64_t &length = shape[rule.axis];
  if (rule.joining == Joining::Rows ? length % (size * rule.runs) != 0 : length != size)
    return Problem{"does not have a part for each row of a batch"};
  length = length / size * allRows;
  if (Outcome problem = adoptShape(output.dtype, shape))
    return problem;
  if (countElements(output) == 0)
    return std::nullopt;

  int64_t outer = countElements(shape.data(), rule.axis) * rule.runs;
  int64_t inner = countElements(output) / (outer * size);
  if (output.dtype == SLUICE_STRING)
    array.strings.resize(outer * allRows * inner);
  else
    array.bytes.resize(outer * allRows * inner * getDTypeBytes(output.dtype));
  for (int64_t run = 0; run < outer; ++run)
    for (int64_t place = 0; place < std::ssize(rows); ++place)
      copyElements(output, (run * size + place) * inner, inner, array, (run * allRows + rows[place]) * inner);
  return std::nullopt;
}

template <typename T>
static T combine(Joining joining, T total, T value) {
  if (joining == Joining::Max || joining == Joining::Min) {
    bool isBeyond = joining == Joining::Max ? value > total : value < total;
    return isBeyond || std::isnan(value) ? value : total;
  }
  // Integers wrap, as they do within a batch.
  using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  auto left = static_cast<Wide>(total);  // NOLINT(bugprone-signed-char-misuse)
  auto right = static_cast<Wide>(value); // NOLINT(bugprone-signed-char-misuse)
  return static_cast<T>(joining == Joining::Product ? left * right : left + right);
}

void JoinedOutput::reduceReals(const sluice_tensor &output, int64_t rows) {
  double weight = rule.joining == Joining::Mean ? static_cast<double>(rows) : 1;
  reals.resize(countElements(output) * (isComplex(output.dtype) ? 2 : 1));
  for (int64_t index = 0; index < std::ssize(reals); ++index) {
    double value = getReal(output, index) * weight;
    reals[index] = rowsAdded == 0 ? value : combine(rule.joining, reals[index], value);
  }
}

void JoinedOutput::reduceIntegers(const sluice_tensor &output) {
  int64_t count = countElements(output);
  array.bytes.resize(count * getDTypeBytes(output.dtype));
  visitInteger(output.dtype == SLUICE_BOOL ? SLUICE_UINT8 : output.dtype, [&]<typename T>(T) {
    auto *totals = reinterpret_cast<T *>(array.bytes.data());
    const auto *values = static_cast<const T *>(output.data);
    for (int64_t index = 0; index < count; ++index)
      totals[index] = rowsAdded == 0 ? values[index] : combine(rule.joining, totals[index], values[index]);
  });
}

Outcome JoinedOutput::add(const sluice_tensor &output, std::span<const int64_t> rows, int64_t size) {
  if (keepsRows(rule.joining)) {
    if (Outcome problem = placeRows(output, rows, size))
      return problem;
  } else if (Outcome problem = adoptShape(output.dtype, {output.shape, output.shape + output.rank})) {
    return problem;
  } else if (isFloat(getPartType(output.dtype))) {
    reduceReals(output, std::ssize(rows));
  } else {
    reduceIntegers(output);
  }
  rowsAdded += std::ssize(rows);
  return std::nullopt;
}

sluice_tensor JoinedOutput::get() {
  if (!reals.empty())
    array.bytes.clear();
  for (double total : reals)
    appendReal(array, rule.joining == Joining::Mean ? total / static_cast<double>(rowsAdded) : total);
  return array.asTensor();
}

} // namespace sluice::runtime
