// Empty messages that hold back a rank's effects until what may fail before them, on another rank, has not.
#pragma once

#include "compiler/distribute/Needs.h"

namespace sluice {

struct Token {
  int64_t sender;
  int64_t receiver;
  /// It is sent after the one op and received before the other. They are in one block.
  mlir::Operation *after;
  mlir::Operation *before;
};

llvm::SmallVector<Token> findTokens(mlir::func::FuncOp function, const Needs &needs, int64_t rankCount);

} // namespace sluice
