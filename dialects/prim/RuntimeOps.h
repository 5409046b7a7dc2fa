// What the compiler knows about the op that a `prim.call` or an `exec.call` runs.
// runtime/include/sluice_ops.def has the table.
#pragma once

#include "dialects/prim/PrimOps.h"

namespace sluice::prim {

struct RuntimeOp {
  enum Trait : uint32_t {
    /// It has no effect and cannot fail, so it need not run if its results go unused.
    Pure = 1 << 0,
    /// It changes only lists, which end with the call.
    OnLists = 1 << 1,
    /// It may wait on a queue. Other calls may store to any variable meanwhile.
    MayBlock = 1 << 2,
    ReadsRecords = 1 << 3,
    /// Each element of its result is drawn by itself from a stream of random numbers.
    Draws = 1 << 4,
    Debugs = 1 << 5,
    IsMessage = 1 << 6,
    WaitsForProcesses = 1 << 7,
    /// If its results are on the GPU, `sluice_op_gpu_NAME` runs in its place.
    HasGpuVersion = 1 << 8,
    // The libraries that are linked into a program which calls it.
    NeedsGif = 1 << 9,
    NeedsIcu = 1 << 10,
    NeedsJpeg = 1 << 11,
    NeedsPng = 1 << 12,
    NeedsRe2 = 1 << 13,
    NeedsSentencePiece = 1 << 14,
    NeedsZlib = 1 << 15,
    /// Each result depends on a whole row, or a whole matrix, of its input.
    WorksAlongRows = 1 << 16,
    /// Beside ICU, its tables of all encodings.
    NeedsEncodings = 1 << 17,
  };

  bool has(Trait trait) const { return (traits & trait) != 0; }
  bool runsOnGpu(mlir::TypeRange results) const;

  llvm::StringLiteral name;
  llvm::StringLiteral signature;
  unsigned traits;
  /// The file in runtime/cuda/kernels/ that it needs on a GPU, if any.
  llvm::StringLiteral cudaSource;
};

/// What the name of the C function starts with.
inline constexpr llvm::StringLiteral kRuntimeOpPrefix = "sluice_op_";

/// Null if there is none. What follows a dot in `callee` is not part of the name.
const RuntimeOp *findRuntimeOp(llvm::StringRef callee);
/// For a call that has been verified.
const RuntimeOp &getRuntimeOp(llvm::StringRef callee);

/// Whether `op` is a `prim.call` of a runtime op with this trait.
bool calls(mlir::Operation *op, RuntimeOp::Trait trait);

/// Checks a call of any dialect against the table.
mlir::LogicalResult verifyRuntimeCall(mlir::Operation *call, llvm::StringRef callee, mlir::TypeRange inputs,
                                      mlir::TypeRange results);

} // namespace sluice::prim
