#include "compiler/backend/cuda/toolkit/Nvrtc.h"

#include "compiler/support/Errors.h"
#include "dialects/common/Embed.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SHA256.h"

#include <dlfcn.h>

using namespace llvm;

SLUICE_EMBED(getListKernels, "Lists.cu")
SLUICE_EMBED(getRandomKernels, "Random.cu")
SLUICE_EMBED(getScanKernels, "Scan.cu")
SLUICE_EMBED(getSortKernels, "Sort.cu")
SLUICE_EMBED(getKernelShapes, "Shapes.h")

namespace sluice::cuda {

namespace {
/// The part of nvrtc.h that is used, so that the compiler builds without it. A result of 0 is success.
struct Nvrtc {
  using Program = struct OpaqueProgram *;

  int (*createProgram)(Program *, const char *source, const char *name, int count, const char *const *headers,
                       const char *const *names);
  int (*destroyProgram)(Program *);
  int (*compileProgram)(Program, int count, const char *const *options);
  int (*getPtxSize)(Program, size_t *);
  int (*getPtx)(Program, char *);
  int (*getLogSize)(Program, size_t *);
  int (*getLog)(Program, char *);
};

struct Header {
  const char *name;
  std::string text;
};
} // namespace

static Expected<Nvrtc> openNvrtc(const std::string &path) {
  void *library = dlopen(path.c_str(), RTLD_NOW);
  auto bind = [&]<typename Function>(Function *&function, const char *name) {
    function = reinterpret_cast<Function *>(dlsym(library, name));
    return function != nullptr;
  };
  Nvrtc nvrtc{};
  if (library && bind(nvrtc.createProgram, "nvrtcCreateProgram") &&
      bind(nvrtc.destroyProgram, "nvrtcDestroyProgram") &&
      bind(nvrtc.compileProgram, "nvrtcCompileProgram") && bind(nvrtc.getPtxSize, "nvrtcGetPTXSize") &&
      bind(nvrtc.getPtx, "nvrtcGetPTX") && bind(nvrtc.getLogSize, "nvrtcGetProgramLogSize") &&
      bind(nvrtc.getLog, "nvrtcGetProgramLog"))
    return nvrtc;
  return makeError(
      "this model needs NVRTC, which the CUDA 13 toolkit and `pip install nvidia-cuda-nvrtc` bring: {0}",
      dlerror());
}

static Expected<std::string> compile(const std::string &library, const std::string &source,
                                     ArrayRef<Header> headers, ArrayRef<std::string> options) {
  Expected<Nvrtc> nvrtc = openNvrtc(library);
  if (!nvrtc)
    return nvrtc.takeError();
  auto names = map_to_vector(headers, [](const Header &header) { return header.name; });
  auto texts = map_to_vector(headers, [](const Header &header) { return header.text.c_str(); });
  auto words = map_to_vector(options, [](const std::string &option) { return option.c_str(); });
  Nvrtc::Program program = nullptr;
  if (nvrtc->createProgram(&program, source.c_str(), "kernels.cu", std::ssize(names), texts.data(),
                           names.data()) != 0)
    return makeError("NVRTC cannot create a program");
  scope_exit destroy([&] { nvrtc->destroyProgram(&program); });
  auto read = [&](auto getSize, auto getText) {
    size_t size = 0;
    getSize(program, &size);
    std::string text(size, '\0');
    getText(program, text.data());
    return StringRef(text).rtrim('\0').str();
  };
  if (nvrtc->compileProgram(program, std::ssize(words), words.data()) != 0)
    return makeError("NVRTC has failed; is the CUDA toolkit complete, with CUB?\n {0}",
                     read(nvrtc->getLogSize, nvrtc->getLog));
  return read(nvrtc->getPtxSize, nvrtc->getPtx);
}

/// LLVM prunes only files with this prefix.
static std::string getCacheName(const std::string &library, const std::string &source,
                                ArrayRef<Header> headers, ArrayRef<std::string> options) {
  sys::fs::file_status status;
  std::ignore = sys::fs::status(library, status);
  SHA256 hash;
  hash.update(formatv("{0} {1} {2} {3}", status.getSize(), sys::toTimeT(status.getLastModificationTime()),
                      join(options, " "), source)
                  .str());
  for (const Header &header : headers)
    hash.update(header.text);
  return "llvmcache-" + toHex(hash.final(), /*LowerCase=*/true) + ".ptx";
}

Expected<std::string> compileWithNvrtc(const std::string &source, const Gpu &gpu, const Toolkit &toolkit,
                                       StringRef cacheFolder) {
  const Header headers[] = {{"Lists.cu", getListKernels().str()},
                            {"Random.cu", getRandomKernels().str()},
                            {"Scan.cu", getScanKernels().str()},
                            {"Sort.cu", getSortKernels().str()},
                            {"Shapes.h", getKernelShapes().str()}};
  const std::string options[] = {"--gpu-architecture=compute_" + std::to_string(gpu.capability),
                                 "--std=c++17",
                                 "--ftz=true",
                                 "-DNDEBUG",
                                 "--no-cache",
                                 "-I" + toolkit.root + "/include",
                                 "-I" + toolkit.root + "/include/cccl"};
  std::string library = toolkit.root + "/lib64/libnvrtc.so.13";
  if (!sys::fs::exists(library))
    library = toolkit.root + "/lib/libnvrtc.so.13";
  if (cacheFolder.empty())
    return compile(library, source, headers, options);

  std::string path = (cacheFolder + "/" + getCacheName(library, source, headers, options)).str();
  if (ErrorOr<std::unique_ptr<MemoryBuffer>> cached = MemoryBuffer::getFile(path))
    return (*cached)->getBuffer().str();
  Expected<std::string> ptx = compile(library, source, headers, options);
  // A cache that cannot be written only costs time.
  if (ptx && !sys::fs::create_directories(cacheFolder))
    consumeError(writeToOutput(path, [&](raw_ostream &stream) {
      stream << *ptx;
      return Error::success();
    }));
  return ptx;
}

} // namespace sluice::cuda
