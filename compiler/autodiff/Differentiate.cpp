#include "compiler/autodiff/Passes.h"
#include "compiler/autodiff/Rules.h"
#include "compiler/emit/Cleanup.h"
#include "dialects/prim/Sizes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_DIFFERENTIATEPASS
#include "compiler/autodiff/Passes.h.inc"

static bool isReal(Value value) {
  return isTensor(value) && isa<FloatType>(getTensorType(value).getElementType());
}

static bool stopsGradients(Operation *op) {
  auto watch = dyn_cast<WatchOp>(op);
  return watch && watch.getStops();
}

namespace {
class ReversePass {
public:
  explicit ReversePass(GradientOp request) : request(request), emit(request) {}

  LogicalResult run() {
    findDependents();
    for (auto [y, dy] : llvm::zip_equal(request.getYs(), request.getDys()))
      accumulate(y, emit.wrap(dy));
    for (Operation *op : llvm::reverse(dependentOps))
      if (failed(pullBack(op)))
        return failure();
    for (auto [x, dx] : llvm::zip_equal(request.getXs(), request.getDxs())) {
      Tensor source = emit.wrap(x);
      Tensor gradient = cotangents.lookup(x);
      replaceTensor(
          dx,
          (gradient ? gradient : source.scalar(0.0).broadcastTo(source.shape())).castTo(source.getType()));
    }
    return failure(emit.hasFailed());
  }

private:
  /// The ops between the `xs` and the request, in order. One that uses them in a region counts as a whole.
  void findDependents() {
    dependents.insert_range(request.getXs());
    for (Operation &op : llvm::make_range(request->getBlock()->begin(), request->getIterator())) {
      bool depends = false;
      op.walk([&](Operation *inner) {
        depends |= llvm::any_of(inner->getOperands(), [&](Value operand) { return isActive(operand); });
      });
      if (!depends || stopsGradients(&op) || llvm::any_of(op.getResults(), [&](Value result) {
            return llvm::is_contained(request.getXs(), result);
          }))
        continue;
      dependents.insert_range(op.getResults());
      dependentOps.push_back(&op);
    }
  }

  /// No gradient passes through integers. A list may hold reals.
  bool isActive(Value value) const {
    return dependents.contains(value) && isTensor(value) && (isReal(value) || isList(value));
  }

  void accumulate(Value value, Tensor cotangent) {
    Tensor &sum = cotangents[value];
    sum = sum ? sum + cotangent : cotangent;
  }

  LogicalResult pullBack(Operation *op) {
    if (llvm::none_of(op->getResults(), [&](Value result) { return cotangents.contains(result); }))
      return success();
    auto name = op->getLoc()->findInstanceOf<NameLoc>();
    emit.setSubject(op->getLoc(), "the gradient of node '" + (name ? name.getName().str() : "") + "'");
    if (!op->hasTrait<SizedResult>())
      return emit.fail("it passes through a branch, a loop or an op of the runtime, which is not supported");
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isActive(operand.get()))
        continue;
      // The op that gives a tensor without sizes has no rule, and reports so in its turn.
      Tensor dy = cotangents.lookup(op->getResult(0));
      Tensor dx = hasExtents(operand.get()) ? autodiff::pullBack(op, operand.getOperandNumber(), dy) : dy;
      if (!dx)
        return emit.fail("it needs that of {0}, which is not supported", op->getName().getStringRef());
      accumulate(operand.get(), dx);
    }
    return success();
  }

  GradientOp request;
  Emitter emit;
  DenseSet<Value> dependents;
  SmallVector<Operation *> dependentOps;
  DenseMap<Value, Tensor> cotangents;
};

struct DifferentiatePass : impl::DifferentiatePassBase<DifferentiatePass> {
  void runOnOperation() override {
    WalkResult result = getOperation().walk([](GradientOp request) -> WalkResult {
      if (llvm::any_of(request.getXs(), [&](Value x) { return x.getParentBlock() != request->getBlock(); }))
        return emitError(request.getLoc()) << "a gradient that passes through a branch is not supported";
      if (failed(ReversePass(request).run()))
        return WalkResult::interrupt();
      request.erase();
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      return signalPassFailure();
    getOperation().walk([](WatchOp watch) { watch.replaceAllUsesWith(watch.getInput()); });
    eraseDeadOps(getOperation().front());
  }
};
} // namespace

} // namespace sluice
