#include "runtime/base/Error.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>

namespace sluice::runtime {

static constinit thread_local Message lastError;

Message &Message::append(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  appendList(format, arguments);
  va_end(arguments);
  return *this;
}

Message &Message::appendList(const char *format, va_list arguments) {
  int written = std::vsnprintf(letters + length, kCapacity - length, format, arguments);
  length = std::min(length + std::max(written, 0), kCapacity - 1);
  return *this;
}

Message &Message::appendShape(const int64_t *shape, int32_t rank) {
  append("[");
  for (int32_t axis = 0; axis < rank; ++axis) {
    if (axis > 0)
      append(",");
    if (shape[axis] == SLUICE_DYNAMIC)
      append("?");
    else
      append("%" PRId64, shape[axis]);
  }
  return append("]");
}

sluice_status fail(sluice_status status, const Message &message) {
  lastError = Message().append("%s: %s", getStatusName(status), message.text());
  return status;
}

sluice_status fail(sluice_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Message message;
  message.appendList(format, arguments);
  va_end(arguments);
  return fail(status, message);
}

void remark(const Message &message) { lastError = message; }

const char *getLastError() { return lastError.text(); }

const char *getLastReason() {
  const char *space = std::strchr(lastError.text(), ' ');
  return space ? space + 1 : "";
}

const char *getStatusName(sluice_status status) {
  switch (status) {
  case SLUICE_OK:
    return "OK";
  case SLUICE_CANCELLED:
    return "CANCELLED";
  case SLUICE_INVALID_ARGUMENT:
    return "INVALID_ARGUMENT";
  case SLUICE_DEADLINE_EXCEEDED:
    return "DEADLINE_EXCEEDED";
  case SLUICE_NOT_FOUND:
    return "NOT_FOUND";
  case SLUICE_PERMISSION_DENIED:
    return "PERMISSION_DENIED";
  case SLUICE_RESOURCE_EXHAUSTED:
    return "RESOURCE_EXHAUSTED";
  case SLUICE_FAILED_PRECONDITION:
    return "FAILED_PRECONDITION";
  case SLUICE_OUT_OF_RANGE:
    return "OUT_OF_RANGE";
  case SLUICE_UNIMPLEMENTED:
    return "UNIMPLEMENTED";
  case SLUICE_INTERNAL:
    return "INTERNAL";
  case SLUICE_DATA_LOSS:
    return "DATA_LOSS";
  }
  return "UNKNOWN";
}

} // namespace sluice::runtime
