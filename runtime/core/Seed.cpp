#include "runtime/core/Seed.h"

#include "runtime/base/Error.h"

#include <cerrno>
#include <cstring>
#include <unistd.h>

namespace sluice::runtime {

sluice_status Seed::choose(int64_t given) {
  isGiven = given != SLUICE_FRESH_SEED;
  value = given;
  if (!isGiven && getentropy(&value, sizeof value) != 0)
    return fail(SLUICE_INTERNAL, "the system gives no random seed (%s); give one", std::strerror(errno));
  value &= INT64_MAX;
  return SLUICE_OK;
}

} // namespace sluice::runtime
