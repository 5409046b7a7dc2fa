// Calls ops of the runtime without a compiled model.
#pragma once

#include "runtime/core/Instance.h"
#include "runtime/ops/Call.h"
#include "runtime/ops/Ops.h"

#include <functional>
#include <string>
#include <vector>

namespace sluice::runtime {

/// Calls ops of the runtime, as an entry would.
class OpCaller {
public:
  explicit OpCaller(sluice_context &context) : context(context) {}

  /// With a dynamic size, the op must allocate it.
  sluice_view blank(sluice_dtype dtype, const std::vector<int64_t> &shape = {}) {
    auto rank = static_cast<int32_t>(shape.size());
    sluice_view view = {nullptr, context.strings.copy(shape.data(), rank), rank, dtype};
    if (std::ranges::count(shape, SLUICE_DYNAMIC) == 0) {
      int64_t bytes = countBytes(dtype, view.shape, rank);
      view.data = std::memset(context.strings.allocate(bytes), 0, bytes);
    }
    return view;
  }

  sluice_view integer(int64_t value) {
    sluice_view view = blank(SLUICE_INT64);
    *static_cast<int64_t *>(view.data) = value;
    return view;
  }

  sluice_view integers(const std::vector<int64_t> &values) {
    sluice_view view = blank(SLUICE_INT64, {std::ssize(values)});
    std::ranges::copy(values, static_cast<int64_t *>(view.data));
    return view;
  }

  /// A vector of one string, which has memory of its own so that a sanitizer knows its end.
  sluice_view text(std::string_view bytes) {
    std::vector<char> &record = records.emplace_back(sizeof(size_t) + bytes.size());
    *reinterpret_cast<size_t *>(record.data()) = bytes.size();
    std::ranges::copy(bytes, record.begin() + sizeof(size_t));
    sluice_view view = blank(SLUICE_STRING, {1});
    *static_cast<char **>(view.data) = record.data();
    return view;
  }

  bool call(std::string_view op, const std::vector<sluice_view> &inputs, std::vector<sluice_view> results) {
    outputs = std::move(results);
    sluice_call raw = {&context, inputs.data(),      outputs.data(),
                       "op",     std::ssize(inputs), std::ssize(outputs)};
    return findOp(op)(&raw);
  }

  std::string getText() const {
    return std::string(getString(context.instance.model, *static_cast<StringHandle *>(outputs[0].data)));
  }

  std::vector<sluice_view> outputs;

private:
  sluice_context &context;
  std::vector<std::vector<char>> records;
};

/// Does `work` as the one call of a new instance, in which each buffer has an allocation of its own.
inline sluice_status callOps(const std::function<void(OpCaller &)> &work) {
  static const std::function<void(OpCaller &)> *body = nullptr;
  static constexpr auto kRun = [](sluice_context *context, const sluice_view *) {
    OpCaller caller(*context);
    (*body)(caller);
  };
  static constexpr sluice_entry kEntry = {{"run", nullptr, nullptr, 0, 0}, kRun, 0, 0};
  static constexpr sluice_model kModel = {
      .entries = &kEntry, .strings = "", .cpu_features = "", .entry_count = 1, .is_guarded = 1};
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  options.threads = 1;
  // A few bytes may describe a tensor of any size.
  options.allocator.allocate = [](void *, size_t bytes, size_t alignment) {
    void *memory = nullptr;
    return bytes <= 64 << 20 && posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
  };
  options.allocator.release = [](void *, void *memory) { std::free(memory); };
  sluice_instance *instance = nullptr;
  if (sluice_status status = sluice_instance::create(kModel, &options, &instance))
    return status;
  body = &work;
  sluice_status status = instance->call(0, nullptr, nullptr);
  body = nullptr;
  sluice_instance::destroy(instance);
  return status;
}

} // namespace sluice::runtime
