#include "compiler/backend/Specializing.h"
#include "compiler/backend/cpu/Passes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_PACKOPERANDSPASS
#include "compiler/backend/cpu/Passes.h.inc"

/// With fewer channels, finding each tap takes about as long as multiplying it.
static constexpr int64_t kLeastChannelsToPadInPlace = 32;
static constexpr int64_t kMostChannelsToPadInPlace = 1 << 14;

static bool padsInPlace(ConvOp conv) {
  int64_t channels = conv.getFilter().getType().getShape().drop_back().back();
  return channels >= kLeastChannelsToPadInPlace && channels <= kMostChannelsToPadInPlace;
}

/// Tiles would be mostly empty, or packing would cost more than the product.
static bool isBetterSummed(MatMulOp op, Emitter &emitter) {
  // In a loop, the panels of a matrix that does not change are made once.
  bool isWorthPacking =
      op.getRhs().getDefiningOp<ConstantOp>() || op.getRhs().getParentBlock() != op->getBlock();
  return getTensorType(op.getLhs()).getElementType().isF32() && !op.getRhs().getDefiningOp<UnpackOp>() &&
         (isNarrow(op) || (emitter.wrap(op).size(-2) == 1 && !isWorthPacking));
}

static void packOperands(Operation *op, Emitter &emitter, SharedPackings &shared) {
  auto conv = dyn_cast<ConvOp>(op);
  if ((!isa<MatMulOp>(op) && (!conv || conv.isDepthwise())) || op->getOperand(1).getDefiningOp<UnpackOp>())
    return;
  Tensor right = emitter.wrap(op->getOperand(1));
  if (!getTensorType(op->getResult(0)).getElementType().isF32())
    return;
  if (conv && !conv.getLows().empty() && !padsInPlace(conv))
    conv.getInputMutable().assign(takePadding(conv, emitter.wrap(conv.getInput())).getValue());
  int64_t groups = conv ? conv.getGroupsAttr().getInt() : 0;
  op->setOperand(1, shared.get(right, groups, [&] {
    return conv ? repack(right, 0, groups) : repack(right, right.rank() - 2, 1);
  }));
}

namespace {
struct PackOperandsPass : impl::PackOperandsPassBase<PackOperandsPass> {
  void runOnOperation() override {
    SharedPackings shared;
    rewriteOnCpu(getOperation(), [&](Operation *op, Emitter &emitter) {
      auto product = dyn_cast<MatMulOp>(op);
      Tensor sum =
          product && isBetterSummed(product, emitter) ? multiplyBySumming(product, emitter) : Tensor();
      if (!sum)
        packOperands(op, emitter, shared);
      return sum;
    });
  }
};
} // namespace

} // namespace sluice
