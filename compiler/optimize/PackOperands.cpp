#include "compiler/optimize/Passes.h"
#include "compiler/optimize/Rewriting.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_PACKOPERANDSPASS
#include "compiler/optimize/Passes.h.inc"

/// With fewer channels, finding each tap takes about as long as multiplying it.
static constexpr int64_t kLeastChannelsToPadInPlace = 32;
static constexpr int64_t kMostChannelsToPadInPlace = 1 << 14;
static constexpr int64_t kMostColumnsToSum = 2;

static bool padsInPlace(ConvOp conv) {
  int64_t channels = conv.getFilter().getType().getShape().drop_back().back();
  return channels >= kLeastChannelsToPadInPlace && channels <= kMostChannelsToPadInPlace;
}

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

/// The vectors run along the axis that is consecutive in the matrix's memory.
static Tensor multiplyBySumming(MatMulOp op, Emitter &emitter) {
  Tensor left = emitter.wrap(op.getLhs());
  Tensor right = emitter.wrap(op.getRhs());
  int64_t rank = left.rank();
  bool isNarrow = (right.size(-1) <= kMostColumnsToSum).getKnown() == true;
  // In a loop, the panels of a matrix that does not change are made once.
  bool isWorthPacking =
      op.getRhs().getDefiningOp<ConstantOp>() || op.getRhs().getParentBlock() != op->getBlock();
  if (!left.element().isF32() || op.getRhs().getDefiningOp<UnpackOp>() ||
      (!isNarrow && (left.size(-2) != 1 || isWorthPacking)))
    return {};
  auto isTransposed = [&](Tensor matrix) {
    auto transpose = matrix.getValue().getDefiningOp<TransposeOp>();
    return transpose && transpose.getPermutation()[rank - 2] == rank - 1;
  };
  if (isNarrow && isTransposed(left) && right.size(-1) == 1)
    return (left.moveAxis(rank - 1, rank - 2) * right).reduce(Function::Add, rank - 2).insertAxis(rank - 1);
  if (isNarrow || isTransposed(right))
    return (left.insertAxis(rank - 1) * right.moveAxis(rank - 1, rank - 2).insertAxis(rank - 2))
        .reduce(Function::Add, rank);
  return (left.moveAxis(rank - 1, rank - 2) * right).reduce(Function::Add, rank - 2, /*keep=*/true);
}

static void packOperands(Operation *op, Emitter &emitter) {
  auto conv = dyn_cast<ConvOp>(op);
  if ((!isa<MatMulOp>(op) && (!conv || conv.isDepthwise())) || op->getOperand(1).getDefiningOp<UnpackOp>())
    return;
  Tensor right = emitter.wrap(op->getOperand(1));
  if (!getTensorType(op->getResult(0)).getElementType().isF32())
    return;
  if (conv && !conv.getLows().empty() && !padsInPlace(conv))
    padInput(conv, emitter);
  op->setOperand(1,
                 conv ? repack(right, 0, conv.getGroupsAttr().getInt()) : repack(right, right.rank() - 2, 1));
}

namespace {
struct PackOperandsPass : impl::PackOperandsPassBase<PackOperandsPass> {
  void runOnOperation() override {
    rewritePrimitives(getOperation(), [](Operation *op, Emitter &emitter) {
      auto product = dyn_cast<MatMulOp>(op);
      Tensor sum = product ? multiplyBySumming(product, emitter) : Tensor();
      if (!sum)
        packOperands(op, emitter);
      return sum;
    });
  }
};
} // namespace

} // namespace sluice
