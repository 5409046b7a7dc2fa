// Empty messages that hold back a process's effects until what may fail before them, on another process, has
// not.
#pragma once

#include "compiler/prim/distribute/Needs.h"

namespace sluice {

struct Token {
  int64_t sender;
  int64_t receiver;
  /// It is sent after the one op and received before the other. They are in one block.
  mlir::Operation *after;
  mlir::Operation *before;
};

llvm::SmallVector<Token> findTokens(mlir::func::FuncOp function, const Needs &needs, int64_t processCount);

} // namespace sluice
