// The ops of one future kernel, and the rules for what may join them.
#pragma once

#include "dialects/prim/Sizes.h"

#include <map>

namespace sluice::fuse {

/// An op that costs nothing but index arithmetic, or saves more in memory than it costs, so that several
/// kernels may each have a copy.
bool isFree(mlir::Operation *op);

/// A transpose of a contraction's result, whose last axes are then joined, as attention's heads are. The
/// contraction can write it at no cost, which beats a copy in each of several kernels.
bool joinsHeads(mlir::Operation *op);

/// A kernel computes an op at the index that its user asks for. A path stands for one chain of such requests
/// from the kernel's result. An op that is reached by a single path is computed only once.
using PathId = unsigned;

class Group {
public:
  static constexpr PathId kRootPath = 0;

  /// Whether `op`, which the kernel needs along `path`, can be computed inside it.
  bool admits(mlir::Operation *op, PathId path) const;
  /// The first op is the root. Later ones come in reverse program order, once for each of their paths.
  void add(mlir::Operation *op, PathId path);
  /// The path along which `op`, once added, needs its operand.
  PathId getOperandPath(mlir::Operation *op, PathId path, unsigned operand);

  llvm::ArrayRef<mlir::Operation *> getOps() const { return ops; }
  prim::KernelKind getKind() const { return kind.value_or(prim::KernelKind::Loop); }

private:
  enum class Access : uint8_t {
    /// Each element once, in the order of the kernel's result.
    InOrder,
    /// Each element once, for a result that is its transpose. A contraction can write its rows anywhere.
    Transposed,
    /// Each element at most once.
    Once,
    /// One element for each row of the kernel.
    PerRow,
    /// Elements may be asked for many times.
    Repeated,
    /// The kernel wants an address and strides.
    Strided,
    /// The kernel wants the address of a whole tensor, or of a box within one.
    Sliced,
    /// The kernel wants the address of a whole tensor.
    Dense,
    /// The kernel reads through a `prim.unpack`.
    Panels,
    /// The panels, which the kernel may pack a block at a time.
    Packed,
    /// A library wants an address. It can transpose a matrix, and repeat one along a batch.
    Matrix,
    /// A library wants the address of what a transpose reads.
    Permuted,
  };

  PathId makePath(Access access);
  PathId getRowPath(size_t rank);
  bool admitsRowReduction(prim::ReduceOp reduce, PathId path) const;
  Access getOperandAccess(mlir::Operation *op, Access access, unsigned operand) const;

  llvm::SmallVector<mlir::Operation *> ops;
  /// Set by the op that decides the kernel's loops.
  std::optional<prim::KernelKind> kind;
  bool packsItself = false;
  llvm::SmallVector<Access> paths = {Access::InOrder};

  /// The shape that row reductions take and the path of tensors of that shape. The paths of values that are
  /// the same along a row go by how many axes number the rows. Axes of size 1 never count.
  prim::Extents fullShape;
  PathId fullPath = kRootPath;
  std::map<size_t, PathId> rowPaths;
  size_t rowRank = 0;
};

} // namespace sluice::fuse
