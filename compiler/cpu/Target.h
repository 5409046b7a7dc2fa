// All that the code generator knows about a processor.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace sluice::cpu {

struct Target {
  /// `cpu` is `native` or a name that LLVM knows. `tune`, if not empty, is the processor to shape vectors and
  /// tiles for; LLVM splits vectors that `cpu` cannot hold.
  static llvm::Expected<Target> get(llvm::StringRef cpu, llvm::StringRef tune = "");

  /// Records the name and the features, which are all that the steps after code generation need.
  void attachTo(mlir::ModuleOp module) const;
  static Target getAttached(mlir::ModuleOp module);

  /// Without signs, separated by commas.
  std::string getEnabledFeatures() const;
  int64_t getLanes(int64_t elementBytes) const { return vectorBytes / elementBytes; }

  std::string name = "x86-64";
  /// As LLVM takes them: `+avx2,-avx512f`.
  std::string features;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// The smallest of its generation, so that a program does not depend on the machine that compiled it.
  int64_t secondLevelCacheBytes = 256 << 10;
};

} // namespace sluice::cpu
