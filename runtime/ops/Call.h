// What an op of the runtime works with.
#pragma once

#include "runtime/base/Tensors.h"
#include "runtime/core/Context.h"

#include <span>

namespace sluice::runtime {

class ThreadPool;

/// The compiler has checked the types and ranks. A method that gives null or false has failed the call.
class Call {
public:
  explicit Call(const sluice_call &raw) : context(*raw.context), raw(raw) {}

  int64_t getInputCount() const { return raw.input_count; }
  int64_t getOutputCount() const { return raw.output_count; }
  const sluice_view &getInput(int64_t index) const { return raw.inputs[index]; }
  const sluice_view &getOutput(int64_t index) const { return raw.outputs[index]; }

  template <typename T>
  std::span<const T> input(int64_t index) const {
    return getElements<const T>(getInput(index));
  }
  /// Of an output that the caller has sized.
  template <typename T>
  std::span<T> output(int64_t index) const {
    return getElements<T>(getOutput(index));
  }
  /// An input that is one i64.
  int64_t integer(int64_t index) const { return input<int64_t>(index).front(); }
  /// An element of an input of strings.
  std::string_view text(int64_t index, int64_t position = 0) const;

  /// Makes a counted buffer that the call holds the output `index`. Its static sizes must agree with `shape`.
  bool give(int64_t index, void *buffer, std::span<const int64_t> shape);
  /// Gives the output `index` a new buffer.
  void *allocate(int64_t index, std::span<const int64_t> shape);
  bool makeString(std::string_view text, StringHandle &handle);

  ThreadPool &getThreads() const;

  /// Replicas all run the same ops, but only the first prints and writes files.
  bool writesForAll() const;

  [[gnu::format(printf, 3, 4)]] bool fail(sluice_status status, const char *format, ...);
  /// Passes on the result of a function that has left its own message.
  bool check(sluice_status status);

  sluice_context &context;

private:
  template <typename T>
  static std::span<T> getElements(const sluice_view &view) {
    return {static_cast<T *>(view.data), static_cast<size_t>(countElements(view.shape, view.rank))};
  }

  const sluice_call &raw;
};

inline std::span<const int64_t> getShape(const sluice_view &view) {
  return {view.shape, static_cast<size_t>(view.rank)};
}

} // namespace sluice::runtime

/// Starts the definition of `sluice_op_name`. The body that follows has a `Call &call`.
#define SLUICE_OP(name)                                                                                      \
  static bool sluice_body_##name(::sluice::runtime::Call &call);                                             \
  extern "C" bool sluice_op_##name(const sluice_call *raw) {                                                 \
    ::sluice::runtime::Call call(*raw);                                                                      \
    return sluice_body_##name(call);                                                                         \
  }                                                                                                          \
  static bool sluice_body_##name(::sluice::runtime::Call &call)
