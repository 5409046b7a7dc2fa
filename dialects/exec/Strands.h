// Small kernels that run side by side.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

namespace sluice::exec {

/// Handing work to another thread, and getting the results into this one's cache, costs about this much.
inline constexpr int64_t kCyclesWorthAThread = 12'000;

/// Of the kernels in one run, only those with the same number depend on each other.
struct Strand {
  int64_t run;
  int64_t number;
};

inline constexpr llvm::StringLiteral kStrandAttribute = "strand";

/// For a fusion or a launch.
inline std::optional<Strand> getStrand(mlir::Operation *op) {
  auto pair = op->getAttrOfType<mlir::DenseI64ArrayAttr>(kStrandAttribute);
  return pair && pair.size() == 2 ? std::optional(Strand{pair[0], pair[1]}) : std::nullopt;
}

inline void setStrand(mlir::Operation *op, Strand strand) {
  op->setAttr(kStrandAttribute, mlir::DenseI64ArrayAttr::get(op->getContext(), {strand.run, strand.number}));
}

} // namespace sluice::exec
