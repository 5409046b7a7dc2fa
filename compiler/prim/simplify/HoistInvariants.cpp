#include "compiler/prim/builder/Rewriting.h"
#include "compiler/prim/simplify/Passes.h"
#include "compiler/prim/simplify/Variables.h"
#include "dialects/prim/Codes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_HOISTINVARIANTSPASS
#include "compiler/prim/simplify/Passes.h.inc"

/// With static shapes and offsets, an op relies on no check.
static bool isSafeAnywhere(Operation *op) {
  auto isFixed = [](Value value) {
    return isTensor(value) ? getTensorType(value).hasStaticShape() : getKnownInteger(value).has_value();
  };
  return isa<arith::ConstantOp>(op) ||
         (op->hasTrait<SizedResult>() && op->getNumRegions() == 0 && isFixed(op->getResult(0)) &&
          llvm::all_of(op->getOperands(), isFixed));
}

static void hoistFrom(scf::WhileOp loop, const DenseSet<Attribute> &mayBeEmpty) {
  DenseSet<Attribute> stored = findVariables<StoreOp>(loop);
  bool waits = mayWait(loop);
  auto canMove = [&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op))
      return !waits && !stored.contains(load.getVariableAttr()) &&
             !mayBeEmpty.contains(load.getVariableAttr());
    // Such weights are quicker to decode in each trip than to read at their full size.
    if (isa<PackOp>(op) && isDecodedConstant(op->getOperand(0)))
      return false;
    // A branch may never be taken, so its heavy work stays.
    if (op->getParentOp() != loop && hasTerms(op) && !isa<ReduceOp>(op))
      return false;
    return isSafeAnywhere(op) &&
           llvm::all_of(op->getOperands(), [&](Value operand) { return isOutside(operand, loop); });
  };
  loop.walk([&](Operation *op) {
    if (op != loop && !isa<FusionOp>(op->getParentOp()) && canMove(op))
      op->moveBefore(loop);
  });
}

namespace {
struct HoistInvariantsPass : impl::HoistInvariantsPassBase<HoistInvariantsPass> {
  void runOnOperation() override {
    DenseSet<Attribute> mayBeEmpty = findVariables<HasValueOp>(getOperation());
    getOperation().walk([&](scf::WhileOp loop) { hoistFrom(loop, mayBeEmpty); });
  }
};
} // namespace

} // namespace sluice
