#include "runtime/platform/Library.h"

#include "runtime/base/Error.h"

#include <dlfcn.h>

#include <cstring>

namespace sluice::runtime {

static bool bind(const char *file, std::span<const Library::Symbol> symbols, bool hasPlugins) {
  void *handle = dlopen(file, RTLD_NOW | (hasPlugins ? RTLD_GLOBAL : RTLD_LOCAL));
  if (!handle)
    return false;
  for (auto [name, pointer] : symbols) {
    void *function = dlsym(handle, name);
    if (!function)
      return false;
    std::memcpy(pointer, static_cast<void *>(&function), sizeof function);
  }
  return true;
}

sluice_status Library::open(const char *file, const char *advice, std::span<const Symbol> symbols,
                            bool hasPlugins) {
  pthread_mutex_lock(&lock);
  isOpen = isOpen || bind(file, symbols, hasPlugins);
  sluice_status status =
      isOpen ? SLUICE_OK
             : fail(SLUICE_FAILED_PRECONDITION, "cannot load %s (%s); %s", file, dlerror(), advice);
  pthread_mutex_unlock(&lock);
  return status;
}

} // namespace sluice::runtime
