// Calls a user's function in place of an op.
#include "runtime/ops/Call.h"
#include "sluice_extern.h"

namespace sluice::runtime {

namespace {

/// The inputs of the op. The values of the attributes follow, and then the node's own inputs.
enum : uint8_t { AttributeNames, UsedOutputs, FirstValue };

class ExternCall : sluice_extern_call {
public:
  explicit ExternCall(const sluice_call &raw)
      : sluice_extern_call{.version = SLUICE_EXTERN_VERSION,
                           .attribute = findAttribute,
                           .allocate = allocateOutput,
                           .set_string = setString,
                           .fail = failWith},
        call(raw) {}

  bool run(sluice_extern_function *function) {
    if (!describeTensors())
      return false;
    if (sluice_status status = function(this); status != SLUICE_OK)
      failWith(this, status, "its function has failed");
    for (int32_t index = 0; index < output_count && !hasFailed; ++index)
      if (!results[index].data)
        supplyMissing(index);
    return !hasFailed;
  }

private:
  static ExternCall &from(sluice_extern_call *base) { return *static_cast<ExternCall *>(base); }

  static sluice_tensor describe(const sluice_view &view) {
    sluice_tensor tensor = {.data = view.data, .dtype = view.dtype, .rank = view.rank};
    std::ranges::copy(getShape(view), tensor.shape);
    return tensor;
  }

  int64_t countStrings(int64_t input) const {
    return call.getInput(input).dtype == SLUICE_STRING ? std::ssize(call.input<StringHandle>(input)) : 0;
  }

  bool describeTensors() {
    int64_t valueCount = call.getInputCount() - FirstValue;
    int64_t stringCount = 0;
    for (int64_t input = FirstValue; input < call.getInputCount(); ++input)
      stringCount += countStrings(input);
    output_count = static_cast<int32_t>(call.getOutputCount());
    size_t bytes = (valueCount + output_count) * sizeof(sluice_tensor) + stringCount * sizeof(sluice_string);
    values = reinterpret_cast<sluice_tensor *>(call.context.getScratch(static_cast<int64_t>(bytes)));
    if (!values)
      return false;
    outputs = results = values + valueCount;
    inputs = values + countStrings(AttributeNames);
    input_count = static_cast<int32_t>(results - inputs);

    auto *strings = reinterpret_cast<sluice_string *>(results + output_count);
    for (int64_t input = FirstValue; input < call.getInputCount(); ++input) {
      sluice_tensor &value = values[input - FirstValue] = describe(call.getInput(input));
      if (value.dtype == SLUICE_STRING)
        value.data = strings;
      for (int64_t index = 0, count = countStrings(input); index < count; ++index) {
        std::string_view text = call.text(input, index);
        *strings++ = {text.data(), text.size()};
      }
    }
    for (int32_t index = 0; index < output_count; ++index) {
      results[index] = describe(call.getOutput(index));
      results[index].data = nullptr;
    }
    return true;
  }

  void supplyMissing(int32_t index) {
    if (call.input<int64_t>(UsedOutputs)[index]) {
      hasFailed = !call.fail(SLUICE_INTERNAL, "its function has not allocated output %d", index);
      return;
    }
    std::ranges::replace(results[index].shape, SLUICE_DYNAMIC, 0);
    allocateOutput(this, index, results[index].rank, results[index].shape);
  }

  static const sluice_tensor *findAttribute(sluice_extern_call *base, const char *name) {
    ExternCall &self = from(base);
    for (int64_t index = 0; index < self.countStrings(AttributeNames); ++index)
      if (self.call.text(AttributeNames, index) == name)
        return &self.values[index];
    return nullptr;
  }

  bool checkAllocation(int32_t index, int32_t rank, const int64_t *shape) {
    if (index < 0 || index >= output_count)
      return call.fail(SLUICE_INTERNAL,
                       "its function allocates output %d, but it has %d; list the outputs in --extern", index,
                       output_count);
    if (results[index].data)
      return call.fail(SLUICE_INTERNAL, "its function allocates output %d twice", index);
    if (rank != results[index].rank)
      return call.fail(SLUICE_INVALID_ARGUMENT,
                       "its function gives output %d rank %d, but it was compiled for rank %d; give the "
                       "output's shape in --extern",
                       index, rank, results[index].rank);
    return std::all_of(shape, shape + rank, [](int64_t size) { return size >= 0; }) ||
           call.fail(SLUICE_INVALID_ARGUMENT, "its function gives output %d a negative size", index);
  }

  static void *allocateOutput(sluice_extern_call *base, int32_t index, int32_t rank, const int64_t *shape) {
    ExternCall &self = from(base);
    void *memory = nullptr;
    if (!self.hasFailed && self.checkAllocation(index, rank, shape))
      memory = self.call.allocate(index, {shape, static_cast<size_t>(rank)});
    self.hasFailed = !memory;
    if (!memory)
      return nullptr;
    self.results[index] = describe(self.call.getOutput(index));
    return std::memset(memory, 0, countBytes(self.results[index].dtype, shape, rank));
  }

  static sluice_status setString(sluice_extern_call *base, int32_t output, int64_t index, const char *data,
                                 size_t length) {
    ExternCall &self = from(base);
    bool holdsStrings = 0 <= output && output < self.output_count && self.results[output].data &&
                        self.results[output].dtype == SLUICE_STRING;
    if (!holdsStrings || index < 0 || index >= std::ssize(self.call.output<StringHandle>(output)))
      return failWith(base, SLUICE_INTERNAL, "its function sets a string that no allocated output has");
    if (!makeString(self.call.context.strings, {data, length}, self.call.output<StringHandle>(output)[index]))
      return failWith(base, SLUICE_RESOURCE_EXHAUSTED, "there is no memory for a string");
    return SLUICE_OK;
  }

  static sluice_status failWith(sluice_extern_call *base, sluice_status status, const char *message) {
    ExternCall &self = from(base);
    if (!std::exchange(self.hasFailed, true))
      self.call.fail(status == SLUICE_OK ? SLUICE_INTERNAL : status, "%s", message);
    return status;
  }

  Call call;
  sluice_tensor *values = nullptr;
  sluice_tensor *results = nullptr;
  bool hasFailed = false;
};

} // namespace

/// compiler/backend/link/Externs.cpp generates the callers.
extern "C" bool sluice_rt_call_extern(const sluice_call *call, sluice_extern_function *function) {
  return ExternCall(*call).run(function);
}

} // namespace sluice::runtime
