// Turns the `exec` ops of an entry into calls of launchers and of the runtime.
#pragma once

#include "compiler/cpu/Code.h"
#include "dialects/common/Interface.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <unordered_map>

namespace sluice::cpu {

/// What the entries of a module share.
class Program {
public:
  explicit Program(mlir::ModuleOp module);

  /// The offset of a constant in the weights. Equal constants are stored once.
  int64_t placeWeights(mlir::ElementsAttr value);
  int64_t getVariable(llvm::StringRef symbol) const { return variables.at(symbol); }
  const ProgramData &getData() const { return data; }

  /// By the kernel's name.
  llvm::StringMap<mlir::LLVM::LLVMFuncOp> launchers;

private:
  struct Placed {
    mlir::ElementsAttr value;
    int64_t offset;
  };

  ProgramData data;
  llvm::StringMap<int64_t> variables;
  std::unordered_multimap<uint64_t, Placed> weightsByHash;
  int64_t weightBytes = 0;
};

/// Adds a `sluice_entry_function` that has the entry's interface attribute.
void emitEntry(mlir::func::FuncOp entry, Program &program, Symbols &symbols);

} // namespace sluice::cpu
