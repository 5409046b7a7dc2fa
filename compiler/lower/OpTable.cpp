#include "compiler/lower/OpTable.h"

#include "llvm/ADT/StringMap.h"

namespace sluice::lower {

const Lowering *findLowering(llvm::StringRef op) {
  static const llvm::StringMap<const Lowering *> kTable = [] {
    llvm::StringMap<const Lowering *> rows;
    for (auto getFamily : {getConvolutionOps, getElementwiseOps, getImageOps, getIndexingOps, getMovementOps,
                           getNormalizationOps, getProductOps, getReductionOps, getShapeOps})
      for (const Lowering &row : getFamily())
        rows[row.op] = &row;
    return rows;
  }();
  return kTable.lookup(op);
}

} // namespace sluice::lower
