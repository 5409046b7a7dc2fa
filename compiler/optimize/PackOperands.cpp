#include "compiler/optimize/Passes.h"
#include "compiler/optimize/Rewriting.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_PACKOPERANDSPASS
#include "compiler/optimize/Passes.h.inc"

static Value repack(Tensor plain, int64_t axis, int64_t groups) {
  Emitter &emitter = plain.getEmitter();
  Shape panels = plain.shape();
  Size columns = std::exchange(panels.back(), kPanelWidth);
  panels.insert(panels.begin() + axis, groups * ceilDiv(floorDiv(columns, groups), kPanelWidth));
  Tensor packed = emitter.create<PackOp>(plain.element(), panels, plain.getValue(), axis, groups);
  return emitter.create<UnpackOp>(plain.element(), plain.shape(), packed.getValue(), axis, groups).getValue();
}

/// Copying the input once is cheaper than testing its bounds in the innermost loop.
static void padInput(ConvOp conv, Emitter &emitter) {
  Tensor input = emitter.wrap(conv.getInput());
  Tensor result = emitter.wrap(conv);
  Shape lows(input.rank(), 0);
  Shape padded = input.shape();
  for (auto [index, low, stride, dilation] :
       llvm::enumerate(conv.getLows(), conv.getStrides(), conv.getDilations())) {
    auto axis = static_cast<int64_t>(index) + 1;
    Size span = (emitter.wrap(conv.getFilter()).size(axis - 1) - 1) * dilation + 1;
    lows[axis] = emitter.sizes.wrap(low);
    padded[axis] = maximum((result.size(axis) - 1) * stride + span, 0);
  }
  conv.getInputMutable().assign(input.pad(input.scalar(0.0), lows, padded).getValue());
  conv.getLowsMutable().clear();
}

static void packOperands(Operation *op, Emitter &emitter) {
  auto conv = dyn_cast<ConvOp>(op);
  if ((!isa<MatMulOp>(op) && (!conv || conv.isDepthwise())) || op->getOperand(1).getDefiningOp<UnpackOp>())
    return;
  Tensor right = emitter.wrap(op->getOperand(1));
  if (!right.element().isF32())
    return;
  if (conv && !conv.getLows().empty())
    padInput(conv, emitter);
  op->setOperand(1,
                 conv ? repack(right, 0, conv.getGroupsAttr().getInt()) : repack(right, right.rank() - 2, 1));
}

namespace {
struct PackOperandsPass : impl::PackOperandsPassBase<PackOperandsPass> {
  void runOnOperation() override {
    rewritePrimitives(getOperation(), [](Operation *op, Emitter &emitter) {
      packOperands(op, emitter);
      return Tensor();
    });
  }
};
} // namespace

} // namespace sluice
