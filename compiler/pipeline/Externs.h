// `--extern`: the nodes that a user's C function stands for.
#pragma once

#include "sluice.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/Error.h"

namespace sluice {

struct ExternOption {
  struct Output {
    sluice_dtype dtype;
    std::optional<llvm::SmallVector<int64_t>> shape;
  };

  /// An op, or the name of one node.
  std::string target;
  std::string symbol;
  /// Empty if they are to be inferred.
  std::vector<Output> outputs;
};

/// Reads `OP=SYMBOL`, which may go on with `:float32[?,3]` for each output.
llvm::Expected<ExternOption> parseExtern(llvm::StringRef text);

/// Turns the nodes that `externs` name into `_Extern` nodes, in all functions of an imported file.
llvm::Error bindExterns(mlir::ModuleOp module, llvm::ArrayRef<ExternOption> externs);

} // namespace sluice
