#include "compiler/prim/autodiff/Passes.h"
#include "compiler/prim/autodiff/Reverse.h"
#include "compiler/prim/builder/Cleanup.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "compiler/prim/autodiff/Passes.h.inc"

namespace {
struct DifferentiatePass : impl::DifferentiatePassBase<DifferentiatePass> {
  using DifferentiatePassBase::DifferentiatePassBase;

  void runOnOperation() override {
    SmallVector<GradientOp> requests;
    getOperation().walk([&](GradientOp request) { requests.push_back(request); });
    for (auto [number, request] : llvm::enumerate(requests)) {
      if (llvm::any_of(request.getXs(), [&](Value x) { return x.getParentBlock() != request->getBlock(); })) {
        emitError(request.getLoc())
            << "a gradient cannot be taken of or by a tensor that lies in a branch; name one "
               "after the Merge, or before the Switch";
        return signalPassFailure();
      }
      if (failed(autodiff::expandGradient(request, static_cast<int64_t>(number), checksNumerics)))
        return signalPassFailure();
      request.erase();
    }
    getOperation().walk([](Operation *op) {
      if (isa<WatchOp, RuleOp>(op))
        op->getResult(0).replaceAllUsesWith(op->getOperand(0));
      else if (auto custom = dyn_cast<CustomGradientOp>(op))
        for (auto [result, value] : llvm::zip_equal(custom.getResults(), custom.getValues()))
          replaceTensor(result, value);
    });
    eraseDeadOps(getOperation().front());
  }
};
} // namespace

} // namespace sluice
