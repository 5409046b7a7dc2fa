#include "runtime/cuda/Library.h"

#include "runtime/core/Error.h"

#include <dlfcn.h>

#include <cstring>

namespace sluice::runtime::cuda {

static bool bind(const char *file, std::span<const Library::Symbol> symbols) {
  void *handle = dlopen(file, RTLD_NOW);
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

sluice_status Library::open(const char *file, const char *advice, std::span<const Symbol> symbols) {
  pthread_mutex_lock(&lock);
  isOpen = isOpen || bind(file, symbols);
  sluice_status status =
      isOpen ? SLUICE_OK
             : fail(SLUICE_FAILED_PRECONDITION, "cannot load %s (%s); %s", file, dlerror(), advice);
  pthread_mutex_unlock(&lock);
  return status;
}

} // namespace sluice::runtime::cuda
