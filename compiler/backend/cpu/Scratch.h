// Lays out the memory that each thread has for the time of one launch.
#pragma once

#include "compiler/backend/cpu/Launcher.h"

namespace sluice::cpu {

class ScratchLayout {
public:
  /// Returns the offset. Each part starts a cache line.
  Int addBytes(Int count) { return std::exchange(bytes, bytes + ceilDiv(count, kLineBytes) * kLineBytes); }
  Int addFloats(Int count) { return addBytes(count * int64_t{sizeof(float)}); }
  /// Keeps the first word for `exchangeTag`.
  void addTag() { addBytes(sizeof(int64_t)); }
  Int getBytes() const { return bytes; }

private:
  Int bytes = 0;
};

/// Records a number that says what the scratch memory holds, and returns the one that this thread's previous
/// unit recorded, or -1. Workload that share some work then do it once for each thread.
inline Int exchangeTag(Frame &frame, Int tag) {
  Code &code = frame.code;
  Int previous = code.toInt(code.load(code.getI64Type(), frame.scratch)) - 1;
  code.store(code.toValue(tag + 1), frame.scratch);
  return previous;
}

} // namespace sluice::cpu
