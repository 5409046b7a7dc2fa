// Sums whose rounding error does not grow with the number of their terms.
//
// A running sum of floats loses more of each term as it grows. So terms are added in blocks, and after each
// block the running sum is settled: it moves into a total, and what rounding cut off starts the next block.
#pragma once

#include "compiler/backend/kernel/Code.h"
#include "dialects/prim/PrimOps.h"

namespace sluice::codegen {

/// The terms of one block in a reduction. Settling then takes a tenth of the additions.
inline constexpr int64_t kTermsInBlock = 64;

struct Settled {
  mlir::Value total;
  mlir::Value remainder;
};

/// `total + running`, and exactly what its rounding lost. That is 0 if the sum is not finite.
Settled settle(Code &code, mlir::Value total, mlir::Value running);

/// Some sums that get their terms in step. The caller carries the running ones through its loops.
class LongSum {
public:
  /// Adds the terms from `begin` to `end` to the running sums.
  using AddRange = llvm::function_ref<Values(Int begin, Int end, mlir::ValueRange running)>;

  /// Only a sum of floats with more than a block of `terms` is ever settled. Any other combination is left to
  /// the caller's loops.
  LongSum(Code &code, prim::Function combiner, mlir::ValueRange initial, Int terms,
          int64_t termsInBlock = kTermsInBlock);

  /// For an innermost loop of `count` terms. Each range starts at a multiple of the block.
  Values add(Int count, mlir::ValueRange running, AddRange addRange);
  Values finish(mlir::ValueRange running);

private:
  mlir::Value getTotal(size_t index, mlir::Type type);
  Values makeRoom(Int count, mlir::ValueRange running);

  Code &code;
  int64_t termsInBlock;
  /// Both are stack memory, and null if nothing is ever settled.
  mlir::Value totals;
  mlir::Value unsettledTerms;
};

} // namespace sluice::codegen
