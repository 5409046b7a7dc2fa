// What the entries of a module share.
#pragma once

#include "dialects/common/Interface.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <unordered_map>

namespace sluice::cpu {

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
  struct Placed {
    mlir::ElementsAttr value;
    int64_t offset;
  };

  struct Weights {
    llvm::SmallVector<mlir::ElementsAttr> values;
    std::unordered_multimap<uint64_t, Placed> byHash;
    int64_t bytes = 0;
  };

  ProgramData data;
  llvm::StringMap<int64_t> variables;
  Weights hostWeights;
  Weights gpuWeights;
};

} // namespace sluice::cpu
