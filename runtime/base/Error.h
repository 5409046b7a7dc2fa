// The calling thread's last failure.
#pragma once

#include "sluice.h"

#include <cstdarg>
#include <cstddef>

namespace sluice::runtime {

/// Text of bounded length, so that reporting a failure needs no memory. What does not fit is cut off.
class Message {
public:
  [[gnu::format(printf, 2, 3)]] Message &append(const char *format, ...);
  [[gnu::format(printf, 2, 0)]] Message &appendList(const char *format, va_list arguments);
  /// Appends `[2,?,3]`.
  Message &appendShape(const int64_t *shape, int32_t rank);
  const char *text() const { return letters; }

private:
  static constexpr size_t kCapacity = 1024;
  char letters[kCapacity] = {};
  size_t length = 0;
};

/// Records "STATUS_NAME: message" as this thread's last error and returns `status`.
sluice_status fail(sluice_status status, const Message &message);
[[gnu::format(printf, 2, 3)]] sluice_status fail(sluice_status status, const char *format, ...);

/// Puts a remark on a success, or nothing, in the place of the last error.
void remark(const Message &message);

const char *getLastError();
/// The last error without the name of its status.
const char *getLastReason();

/// TensorFlow's name for a status, such as "INVALID_ARGUMENT".
const char *getStatusName(sluice_status status);

} // namespace sluice::runtime
