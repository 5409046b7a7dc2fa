// The kinds of GPU, and the files of the CUDA toolkit that the compiler reads.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace sluice::cuda {

struct Gpu {
  /// `name` is like `sm_80`.
  static llvm::Expected<Gpu> get(llvm::StringRef name);

  /// Ten times the major version, plus the minor one.
  int32_t capability;
  /// The oldest version of PTX that has it, in the same form.
  int32_t ptxVersion;
};

struct Toolkit {
  /// The one that CUDA_HOME names, or else pip's beside the compiler, or else the one that Sluice was built
  /// with. An error says what to install.
  static llvm::Expected<Toolkit> find();

  std::string getLibdevice() const { return root + "/nvvm/libdevice/libdevice.10.bc"; }

  std::string root;
};

} // namespace sluice::cuda
