#include "compiler/prim/distribute/Checks.h"

#include "dialects/prim/Sizes.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

CheckKinds::CheckKinds(Operation *function) {
  DenseSet<Value> used;
  function->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (isArithmetic(op) ? used.contains(op->getResult(0)) : !isa<CheckOp>(op))
      used.insert_range(op->getOperands());
  });
  // One size may be read twice, so what `prim.dim` gives is a size whether it is used or not.
  auto isSize = [&](Value scalar) {
    Operation *op = scalar.getDefiningOp();
    if (isArithmetic(op))
      return fromSizes.contains(scalar);
    return !isa_and_nonnull<ExtractOp, HasValueOp>(op) || used.contains(scalar);
  };
  function->walk([&](Operation *op) {
    if (isArithmetic(op) && llvm::any_of(op->getOperands(), isSize))
      fromSizes.insert(op->getResult(0));
    // One that always fails may stand before ops that make no sense.
    if (auto check = dyn_cast<CheckOp>(op);
        check && (isSize(check.getCondition()) || getKnownInteger(check.getCondition())))
      fromSizes.insert(check.getCondition());
  });
}

} // namespace sluice
