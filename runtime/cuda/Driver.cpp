#include "runtime/cuda/Driver.h"

#include "runtime/base/Error.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <glob.h>

namespace sluice::runtime::cuda {

static constinit Driver table = {};
static constinit Library library;

sluice_status openDriver() {
  const Library::Symbol symbols[] = {SLUICE_DRIVER_FUNCTIONS(SLUICE_LIST_FUNCTION)};
  return library.open("libcuda.so.1", "this program needs NVIDIA's driver, or compile it with --target cpu",
                      symbols);
}

const Driver &getDriver() { return table; }

/// The loader then knows the library by its name. The folders are those of the active environment, of the
/// user, and of the system, so nobody else can have put a file there.
static void loadFromPip(const char *file) {
  const std::pair<const char *, const char *> prefixes[] = {{secure_getenv("VIRTUAL_ENV"), ""},
                                                            {secure_getenv("CONDA_PREFIX"), ""},
                                                            {secure_getenv("HOME"), "/.local"},
                                                            {"/usr/local", ""}};
  bool isLoaded = false;
  for (auto [root, rest] : prefixes) {
    glob_t found{};
    if (isLoaded || !root || root[0] != '/')
      continue;
    if (glob(Message().append("%s%s/lib/python3*/*-packages/nvidia/*/lib/%s", root, rest, file).text(), 0,
             nullptr, &found) == 0)
      isLoaded = dlopen(found.gl_pathv[0], RTLD_NOW | RTLD_LOCAL) != nullptr;
    globfree(&found);
  }
}

sluice_status openToolkitLibrary(Library &opened, const char *file, const char *package,
                                 std::span<const Library::Symbol> symbols) {
  Message advice;
  advice.append("get it with `pip install %s`, name its folder in LD_LIBRARY_PATH, or compile with "
                "--cuda-libraries=off",
                package);
  sluice_status status = opened.open(file, advice.text(), symbols);
  // Another copy must not hide that the chosen one is broken.
  if (status == SLUICE_OK || !std::strstr(getLastError(), std::strerror(ENOENT)))
    return status;
  loadFromPip(file);
  return opened.open(file, advice.text(), symbols);
}

sluice_status check(CUresult result, const char *action) {
  if (result == CUDA_SUCCESS)
    return SLUICE_OK;
  const char *reason = nullptr;
  table.cuGetErrorString(result, &reason);
  return fail(result == CUDA_ERROR_OUT_OF_MEMORY ? SLUICE_RESOURCE_EXHAUSTED : SLUICE_INTERNAL,
              "cannot %s: %s (CUDA's error %d)", action, reason ? reason : "an unknown error",
              static_cast<int>(result));
}

} // namespace sluice::runtime::cuda
