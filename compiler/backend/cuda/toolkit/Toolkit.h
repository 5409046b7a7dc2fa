// The kinds of GPU, and the files of the CUDA toolkit that the compiler reads.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace sluice::cuda {

struct Gpu {
  /// `names` is like `sm_80,sm_90`. The oldest comes first in the result.
  static llvm::Expected<std::vector<Gpu>> parse(llvm::StringRef names);

  std::string getName() const { return "sm_" + std::to_string(capability); }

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
  std::string getAssembler() const { return root + "/bin/ptxas"; }

  std::string root;
};

} // namespace sluice::cuda
