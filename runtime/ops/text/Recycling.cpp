// Frees the strings that earlier trips of a loop have made. Variables, lists, queues and tables hold copies,
// so at the start of a trip only the loop's own variables can refer to those.
#include "runtime/ops/Call.h"

#include <bit>

using namespace sluice::runtime;

static constexpr int64_t kLeastBytesToRecycle = 64 << 10;

namespace {
/// Of one run of a loop.
struct Scope {
  bool hasStarted = false;
  Arena::Mark start;
  /// The arena's size from which on recycling pays for the copies that it makes.
  int64_t dueBytes = 0;
};
} // namespace

static Scope &getScope(const Call &call) { return *std::bit_cast<Scope *>(call.integer(0)); }

/// Gives a scope, before the loop.
SLUICE_OP(strings_open) {
  char *memory = call.context.strings.allocate(sizeof(Scope));
  if (!memory)
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  call.output<int64_t>(0).front() = std::bit_cast<int64_t>(new (memory) Scope);
  return true;
}

/// Takes the scope. Gives 1 if it is time for `strings_recycle`.
SLUICE_OP(strings_are_due) {
  Scope &scope = getScope(call);
  const Arena &strings = call.context.strings;
  // What the loop reads from outside may have been made since the scope was opened.
  if (!scope.hasStarted)
    scope = {true, strings.getMark(), strings.countBytes() + kLeastBytesToRecycle};
  call.output<int64_t>(0).front() = strings.countBytes() >= scope.dueBytes ? 1 : 0;
  return true;
}

/// Moves the outputs' strings that `from` has made since `start`. A record that has been moved holds minus
/// its new handle in place of its length, so that equal handles stay equal.
static bool moveStrings(Call &call, const Arena &from, Arena::Mark start, Arena &to) {
  for (int64_t output = 0; output < call.getOutputCount(); ++output) {
    for (StringHandle &handle : call.output<StringHandle>(output)) {
      auto *record = std::bit_cast<int64_t *>(handle);
      if (!from.hasMadeSince(start, record))
        continue;
      if (*record >= 0) {
        if (!makeString(to, {reinterpret_cast<char *>(record + 1), static_cast<size_t>(*record)}, handle))
          return call.check(SLUICE_RESOURCE_EXHAUSTED);
        *record = -static_cast<int64_t>(handle);
      }
      handle = -*record;
    }
  }
  return true;
}

/// Takes the scope, and the loop's variables of strings. Gives those again.
SLUICE_OP(strings_recycle) {
  Scope &scope = getScope(call);
  Arena &strings = call.context.strings;
  Arena &survivors = call.context.survivingStrings;
  int64_t handleBytes = 0;
  for (int64_t output = 0; output < call.getOutputCount(); ++output) {
    std::ranges::copy(call.input<StringHandle>(output + 1), call.output<StringHandle>(output).begin());
    handleBytes += static_cast<int64_t>(call.output<StringHandle>(output).size_bytes());
  }
  survivors.clear();
  if (!moveStrings(call, strings, scope.start, survivors))
    return false;
  strings.rewind(scope.start);
  scope.dueBytes = strings.countBytes() + 2 * (survivors.countBytes() + handleBytes) + kLeastBytesToRecycle;
  return moveStrings(call, survivors, {}, strings);
}
