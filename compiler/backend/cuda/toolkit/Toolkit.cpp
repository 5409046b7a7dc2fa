#include "compiler/backend/cuda/toolkit/Toolkit.h"

#include "compiler/support/Errors.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"

using namespace llvm;

namespace sluice::cuda {

static constexpr Gpu kGpus[] = {{75, 70}, {80, 70}, {86, 71}, {89, 78}, {90, 78}, {100, 86}, {120, 87}};

Expected<Gpu> Gpu::get(StringRef name) {
  std::string known;
  for (const Gpu &gpu : kGpus) {
    std::string own = "sm_" + std::to_string(gpu.capability);
    if (name == own)
      return gpu;
    known += (known.empty() ? "" : ", ") + own;
  }
  return makeError("there is no GPU '{0}'; choose the oldest that has to run the program: {1}", name, known);
}

Expected<Toolkit> Toolkit::find() {
  if (StringRef(SLUICE_CUDA_ROOT).empty())
    return makeError(
        "this Sluice was built without CUDA; install the CUDA 13 toolkit and cuDNN 9, set CUDA_HOME "
        "if they are not in /usr/local/cuda, and build it again");
  Toolkit toolkit{sys::Process::GetEnv("CUDA_HOME").value_or("")};
  if (toolkit.root.empty())
    toolkit.root = SLUICE_CUDA_ROOT;
  if (!sys::fs::exists(toolkit.getLibdevice()))
    return makeError(
        "--target cuda needs the CUDA 13 toolkit, but {0} is missing; install it, or set CUDA_HOME "
        "to its folder",
        toolkit.getLibdevice());
  return toolkit;
}

} // namespace sluice::cuda
