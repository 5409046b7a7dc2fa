#include "compiler/optimize/Rewriting.h"

#include "compiler/emit/Cleanup.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;

namespace sluice {

void rewritePrimitives(func::FuncOp function, llvm::function_ref<Tensor(Operation *, Emitter &)> rewrite) {
  function.walk([&](Operation *op) {
    if (!op->hasTrait<prim::SizedResult>() || op->use_empty())
      return;
    Emitter emitter(op);
    if (Tensor replacement = rewrite(op, emitter)) {
      Value result = op->getResult(0);
      // Equal sizes need not be the same values, so the type is kept by a reshape where it would differ.
      result.replaceAllUsesWith(replacement.castTo(prim::getTensorType(result)));
      op->erase();
    }
  });
  eraseDeadOps(function.front());
}

std::optional<double> getSplatReal(Value tensor) {
  prim::ConstantOp splat = prim::getSplatSource(tensor);
  if (!splat || !isa<FloatType>(splat.getType().getElementType()))
    return std::nullopt;
  return HostTensor::fromConstant(splat.getValue()).getReal(0);
}

} // namespace sluice
