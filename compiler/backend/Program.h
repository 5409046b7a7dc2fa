// What the entries of a module share.
#pragma once

#include "dialects/common/Interface.h"
#include "dialects/common/Weights.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <map>

namespace sluice::host {

struct CompiledKernel {
  mlir::LLVM::LLVMFuncOp launcher;
  /// It does less work than a call costs.
  bool isTiny = false;
  /// It needs no runtime.
  bool isPlain = false;
};

class Program {
public:
  Program(mlir::ModuleOp module, bool isProfiled);

  /// The offset of a constant among the weights of its device. Equal bytes are stored once.
  int64_t placeWeights(mlir::ElementsAttr value);
  int64_t getVariable(llvm::StringRef symbol) const { return variables.at(symbol); }
  ProgramData getData() const;

  /// By the kernel's name.
  llvm::StringMap<CompiledKernel> kernels;
  bool isProfiled;
  /// The launches and calls that have been given a number for the profile.
  int64_t profiledSites = 0;

private:
  struct Weights {
    llvm::SmallVector<mlir::ElementsAttr> values;
    /// By the digest and the length. A splat has the digest of one element.
    std::map<std::pair<Digest, int64_t>, int64_t> offsets;
    int64_t bytes = 0;
  };

  ProgramData data;
  llvm::StringMap<int64_t> variables;
  Weights hostWeights;
  Weights gpuWeights;
};

} // namespace sluice::host
