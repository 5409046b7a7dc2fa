#include "runtime/ops/Call.h"

#include "runtime/core/Instance.h"

namespace sluice::runtime {

std::string_view Call::text(int64_t index, int64_t position) const {
  return getString(context.instance.model, static_cast<const StringHandle *>(getInput(index).data)[position]);
}

ThreadPool &Call::getThreads() const { return context.instance.threads; }

bool Call::writesForAll() const { return context.instance.getRank() == 0; }

bool Call::give(int64_t index, void *buffer, std::span<const int64_t> shape) {
  sluice_view &view = raw.outputs[index];
  auto fits = [](int64_t wanted, int64_t size) { return wanted == SLUICE_DYNAMIC || wanted == size; };
  if (!buffer)
    return false;
  if (!std::ranges::equal(getShape(view), shape, fits))
    return fail(SLUICE_INVALID_ARGUMENT, "its result has the shape %s, but %s is needed",
                Message().appendShape(shape.data(), static_cast<int32_t>(shape.size())).text(),
                Message().appendShape(view.shape, view.rank).text());
  view.data = buffer;
  std::ranges::copy(shape, const_cast<int64_t *>(view.shape));
  return true;
}

void *Call::allocate(int64_t index, std::span<const int64_t> shape) {
  int64_t bytes = countBytes(getOutput(index).dtype, shape.data(), static_cast<int32_t>(shape.size()));
  void *buffer = context.hold(context.buffers.allocate(bytes));
  return give(index, buffer, shape) ? buffer : nullptr;
}

bool Call::makeString(std::string_view text, StringHandle &handle) {
  return runtime::makeString(context.strings, text, handle) || check(SLUICE_RESOURCE_EXHAUSTED);
}

bool Call::fail(sluice_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  context.fail(status, Message().append("%s: ", raw.subject).appendList(format, arguments));
  va_end(arguments);
  return false;
}

bool Call::check(sluice_status status) { return status == SLUICE_OK || fail(status, "%s", getLastReason()); }

} // namespace sluice::runtime
