// The ops behind `--check-numerics`.
#include "runtime/base/Half.h"
#include "runtime/ops/Call.h"

#include <cinttypes>
#include <cmath>

using namespace sluice::runtime;

/// Takes the number of loops around a loop that is about to start.
SLUICE_OP(debug_start_loop) {
  Vector<int64_t> &iterations = call.context.iterations;
  iterations.truncate(call.integer(0));
  return iterations.push(-1) || call.check(SLUICE_RESOURCE_EXHAUSTED);
}

/// Takes the number of loops around a loop, and 1 to start its next iteration or else 0. Gives the present
/// one.
SLUICE_OP(debug_iteration) {
  call.output<int64_t>(0).front() = call.context.iterations[call.integer(0)] += call.integer(1);
  return true;
}

namespace {
/// Of a tensor's numbers. A complex one counts as two.
struct Summary {
  explicit Summary(const sluice_view &tensor);

  void add(double number);
  template <typename T, typename Widen = std::identity>
  void addAll(int64_t parts = 1, Widen widen = {});
  void describe(Message &message) const;

  const sluice_view &tensor;
  int64_t nans = 0;
  int64_t infinities = 0;
  int64_t zeros = 0;
  int64_t finite = 0;
  double least = INFINITY;
  double most = -INFINITY;
  double mean = 0;
};
} // namespace

void Summary::add(double number) {
  if (!std::isfinite(number)) {
    ++(std::isnan(number) ? nans : infinities);
    return;
  }
  zeros += number == 0 ? 1 : 0;
  least = std::min(least, number);
  most = std::max(most, number);
  auto count = static_cast<double>(++finite);
  mean += number / count - mean / count;
}

template <typename T, typename Widen>
void Summary::addAll(int64_t parts, Widen widen) {
  for (T number :
       std::span(static_cast<const T *>(tensor.data), parts * countElements(tensor.shape, tensor.rank)))
    add(static_cast<double>(widen(number)));
}

Summary::Summary(const sluice_view &tensor) : tensor(tensor) {
  switch (tensor.dtype) {
  case SLUICE_FLOAT32:
  case SLUICE_COMPLEX64:
    addAll<float>(tensor.dtype == SLUICE_FLOAT32 ? 1 : 2);
    break;
  case SLUICE_FLOAT64:
  case SLUICE_COMPLEX128:
    addAll<double>(tensor.dtype == SLUICE_FLOAT64 ? 1 : 2);
    break;
  case SLUICE_FLOAT16:
  case SLUICE_BFLOAT16:
    addAll<uint16_t>(1, tensor.dtype == SLUICE_FLOAT16 ? halfToFloat : bfloat16ToFloat);
    break;
  case SLUICE_INT32:
    addAll<int32_t>();
    break;
  case SLUICE_INT64:
    addAll<int64_t>();
    break;
  default:
    break;
  }
}

void Summary::describe(Message &message) const {
  message.append("%s", getDTypeName(tensor.dtype)).appendShape(tensor.shape, tensor.rank);
  if (finite > 0)
    message.append(", from %g to %g, mean %g", least, most, mean);
  for (auto [count, what] : {std::pair(zeros, "zero"), std::pair(nans, "NaN"), std::pair(infinities, "Inf")})
    if (count > 0)
      message.append(", %" PRId64 " %s", count, what);
}

/// Takes the iterations, the number of an output that is not finite, that output, and the inputs. An Inf in
/// an input, as in a mask, explains another Inf but no NaN.
SLUICE_OP(debug_numerics) {
  constexpr int64_t kFirstInput = 3;
  Summary output(call.getInput(2));
  Message inputs;
  for (int64_t index = kFirstInput; index < call.getInputCount(); ++index) {
    Summary input(call.getInput(index));
    if (input.nans > 0 || (input.infinities > 0 && output.nans == 0))
      return true;
    input.describe(inputs.append("\n  input %" PRId64 ": ", index - kFirstInput));
  }
  Message message;
  message.append("it gives %s in call %" PRId64, output.nans > 0 ? "a NaN" : "an Inf", call.context.number);
  const char *separator = ", iteration ";
  for (int64_t iteration : call.input<int64_t>(0))
    message.append("%s%" PRId64, std::exchange(separator, "/"), iteration);
  output.describe(message.append("%s\n  output %" PRId64 ": ", inputs.text(), call.integer(1)));
  return call.fail(SLUICE_INVALID_ARGUMENT, "%s", message.text());
}
