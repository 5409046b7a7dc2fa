#include "compiler/backend/cuda/toolkit/Toolkit.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

using namespace llvm;

namespace sluice::cuda {

static constexpr Gpu kGpus[] = {{75, 70}, {80, 70}, {86, 71}, {89, 78}, {90, 78}, {100, 86}, {120, 87}};

Expected<std::vector<Gpu>> Gpu::parse(StringRef names) {
  auto known = map_to_vector(kGpus, std::mem_fn(&Gpu::getName));
  for (StringRef name : split(names, ','))
    if (!is_contained(known, name))
      return makeError("there is no GPU '{0}'; choose one or more of {1}", name, join(known, ", "));
  std::vector<Gpu> chosen;
  copy_if(kGpus, std::back_inserter(chosen),
          [&](const Gpu &gpu) { return is_contained(split(names, ','), gpu.getName()); });
  return chosen;
}

/// pip puts the compiler into `sluice/bin`, beside NVIDIA's packages.
static Toolkit findDefault() {
  SmallString<128> packaged(sys::fs::getMainExecutable(nullptr, nullptr));
  for (int level = 0; level < 3; ++level)
    sys::path::remove_filename(packaged);
  bool isInPackages = sys::path::filename(packaged).ends_with("-packages");
  Toolkit beside{(packaged + "/nvidia/cu13").str()};
  return isInPackages && sys::fs::exists(beside.getLibdevice()) ? beside : Toolkit{SLUICE_CUDA_ROOT};
}

Expected<Toolkit> Toolkit::find() {
  if (StringRef(SLUICE_CUDA_ROOT).empty())
    return makeError(
        "this Sluice was built without CUDA; install the CUDA 13 toolkit and cuDNN 9, set CUDA_HOME "
        "if they are not in /usr/local/cuda, and build it again");
  Toolkit toolkit{sys::Process::GetEnv("CUDA_HOME").value_or("")};
  if (toolkit.root.empty())
    toolkit = findDefault();
  for (const std::string &file : {toolkit.getLibdevice(), toolkit.getAssembler()})
    if (!sys::fs::exists(file))
      return makeError("--target cuda needs the CUDA 13 toolkit, but {0} is missing; install it or Sluice's "
                       "extra [cuda], or set CUDA_HOME to its folder",
                       file);
  return toolkit;
}

} // namespace sluice::cuda
