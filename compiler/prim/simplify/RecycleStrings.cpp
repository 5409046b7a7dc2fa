#include "compiler/prim/builder/Rewriting.h"
#include "compiler/prim/simplify/Passes.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_RECYCLESTRINGSPASS
#include "compiler/prim/simplify/Passes.h.inc"

static bool holdsStrings(Value value) {
  return isTensor(value) && isString(getTensorType(value).getElementType());
}

/// Kernels only move handles.
static bool makesStrings(scf::WhileOp loop) {
  auto stopAtMaker = [](Operation *op) {
    bool makes = isa<CallOp, LoadOp>(op) && (llvm::any_of(op->getResults(), holdsStrings) ||
                                             llvm::any_of(op->getOperands(), holdsStrings));
    return makes ? WalkResult::interrupt() : WalkResult::advance();
  };
  return loop.walk(stopAtMaker).wasInterrupted();
}

static void recycleAtStartOfTrip(scf::WhileOp loop) {
  Emitter outer(loop);
  std::pair<Type, Shape> word = {outer.builder.getI64Type(), {}};
  Value scope = outer.call("strings_open", {}, word).front().getValue();

  Block *trip = loop.getBeforeBody();
  auto variables = llvm::filter_to_vector(ValueRange(trip->getArguments()), holdsStrings);
  SmallVector<SmallVector<OpOperand *>> uses;
  for (Value variable : variables)
    uses.emplace_back(llvm::make_pointer_range(variable.getUses()));

  Emitter emitter(trip, trip->begin(), loop.getLoc());
  Size isDue = emitter.call("strings_are_due", emitter.wrap(scope), word).front().toSizes().front();
  auto recycle = [&] {
    SmallVector<Tensor> inputs = {emitter.wrap(scope)};
    SmallVector<std::pair<Type, Shape>> results;
    for (Value variable : variables) {
      inputs.push_back(emitter.wrap(variable));
      results.emplace_back(inputs.back().element(), inputs.back().shape());
    }
    return getValues(emitter.call("strings_recycle", inputs, results));
  };
  ValueRange recycled = emitBranch(emitter, isUnequal(isDue, 0), recycle, variables);
  for (auto [ofVariable, replacement] : llvm::zip_equal(uses, recycled))
    for (OpOperand *use : ofVariable)
      use->set(replacement);
}

/// A loop may carry one, and its handles would be followed.
static void makeEmpty(UndefinedOp op) {
  Emitter emitter(op);
  RankedTensorType type = getTensorType(op);
  Shape shape;
  for (int64_t size : type.getShape())
    shape.push_back(ShapedType::isDynamic(size) ? 0 : size);
  op.replaceAllUsesWith(emitter.scalar(type.getElementType(), 0).broadcastTo(shape).castTo(type));
  op.erase();
}

namespace {
struct RecycleStringsPass : impl::RecycleStringsPassBase<RecycleStringsPass> {
  void runOnOperation() override {
    SmallVector<scf::WhileOp> loops;
    getOperation().walk([&](scf::WhileOp loop) {
      if (makesStrings(loop))
        loops.push_back(loop);
    });
    if (loops.empty())
      return;
    getOperation().walk([](UndefinedOp op) {
      if (holdsStrings(op))
        makeEmpty(op);
    });
    llvm::for_each(loops, recycleAtStartOfTrip);
  }
};
} // namespace

} // namespace sluice
