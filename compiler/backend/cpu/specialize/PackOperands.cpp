#include "compiler/backend/Specializing.h"
#include "compiler/backend/cpu/Passes.h"
#include "compiler/backend/cpu/specialize/SmallWeights.h"
#include "compiler/backend/cpu/specialize/TiedTables.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Codes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_PACKOPERANDSPASS
#include "compiler/backend/cpu/Passes.h.inc"

/// With fewer channels, finding each tap takes about as long as multiplying it.
static constexpr int64_t kLeastChannelsToPadInPlace = 32;
static constexpr int64_t kMostChannelsToPadInPlace = 1 << 14;

static constexpr int64_t kLeastPanelWidth = 4;

static bool padsInPlace(ConvOp conv) {
  int64_t channels = conv.getFilter().getType().getShape().drop_back().back();
  return channels >= kLeastChannelsToPadInPlace && channels <= kMostChannelsToPadInPlace;
}

/// With one channel in and out, a plain loop has its vectors along the rows of pixels.
static bool isStencil(ConvOp conv) {
  return conv.getFilter().getType().getShape().take_back(2) == ArrayRef<int64_t>{1, 1} &&
         conv.getStrides().back() == 1;
}

/// Tiles would be mostly empty, or packing would cost more than the product. A batch of single rows stays a
/// product, which may become part of attention and will not pack anything either.
static bool isBetterSummed(MatMulOp op, Emitter &emitter) {
  // In a loop, the panels of a matrix that does not change are made once.
  bool isWorthPacking = op.getRhs().getDefiningOp<ConstantOp>() || isDecodedConstant(op.getRhs()) ||
                        op.getRhs().getParentBlock() != op->getBlock();
  return op.getTypes().haveTiles() && !multipliesPairs(op) && !op.getRhs().getDefiningOp<UnpackOp>() &&
         (isNarrow(op) || (product(ArrayRef(emitter.wrap(op).shape()).drop_back()) == 1 && !isWorthPacking));
}

/// A panel is a cache line of sums wide, unless a narrower one holds all the columns. Tiles then fill their
/// vectors with several steps along the depth.
static int64_t choosePanelWidth(Type sum, int64_t columns) {
  int64_t width = kLineBytes / getElementBytes(sum);
  while (columns > 0 && 2 * columns <= width && width > kLeastPanelWidth)
    width /= 2;
  return width;
}

/// Zeros make the depth a whole number of words. Groups, and codes of 16 bits, are multiplied as int32
/// instead.
static void fillWords(Operation *op, Emitter &emitter, int64_t groups) {
  Tensor left = emitter.wrap(op->getOperand(0));
  Tensor right = emitter.wrap(op->getOperand(1));
  std::optional<int64_t> depth = right.size(-2).getKnown();
  bool widens = !depth || !right.getValue().getDefiningOp<ConstantOp>() || !right.element().isInteger(8) ||
                (groups > 1 && *depth % kCodesInWord != 0);
  auto fill = [&](Tensor factor, int64_t axis) {
    if (widens)
      return factor.to(emitter.builder.getI32Type());
    Shape shape = factor.shape();
    shape[axis] = ceilDiv(shape[axis], kCodesInWord) * kCodesInWord;
    return factor.pad(factor.scalar(0.0), Shape(shape.size(), 0), shape);
  };
  op->setOperand(0, fill(left, left.rank() - 1).getValue());
  op->setOperand(1, fill(right, right.rank() - 2).getValue());
}

static void packOperands(Operation *op, Emitter &emitter, const Target &target, SharedPackings &shared) {
  auto conv = dyn_cast<ConvOp>(op);
  if ((!isa<MatMulOp>(op) && (!conv || conv.isDepthwise())) || op->getOperand(1).getDefiningOp<UnpackOp>())
    return;
  ContractionTypes types = cast<Contraction>(op).getTypes();
  if (!types.haveTiles())
    noteMissed(op, "a plain loop, since there are no tiles for " + describeElement(types.accumulator));
  if (!types.haveTiles() || (conv && isStencil(conv)))
    return;
  int64_t groups = conv ? conv.getGroupsAttr().getInt() : 1;
  if (types.areCodes())
    fillWords(op, emitter, groups);
  if (conv && !conv.getLows().empty() && !padsInPlace(conv))
    conv.getInputMutable().assign(takePadding(conv, emitter.wrap(conv.getInput())).getValue());
  Tensor right = emitter.wrap(op->getOperand(1));
  int64_t interleaved = cast<Contraction>(op).getTypes().areCodes() ? kCodesInWord : 1;
  // A matrix product may pack its own operand, and does that by whole lines.
  bool mayBeNarrow = conv || right.getValue().getDefiningOp<ConstantOp>();
  int64_t width = choosePanelWidth(types.accumulator, mayBeNarrow ? right.size(-1).getStatic() / groups : 0);
  int64_t layout = conv ? groups : 0;
  op->setOperand(1, shared.get(right, interleaved > 1 ? -1 - layout : layout, [&] {
    return repack(cpu::narrowExactly(right, target), conv ? 0 : right.rank() - 2, groups, width, interleaved);
  }));
}

namespace {
struct PackOperandsPass : impl::PackOperandsPassBase<PackOperandsPass> {
  void runOnOperation() override {
    Target target = llvm::expectedToOptional(Target::get(getTarget(getOperation()))).value_or(Target());
    SharedPackings shared;
    cpu::TiedTables tied;
    rewriteOnCpu(getOperation(), [&](Operation *op, Emitter &emitter) {
      auto product = dyn_cast<MatMulOp>(op);
      Tensor sum =
          product && isBetterSummed(product, emitter) ? multiplyBySumming(product, emitter) : Tensor();
      if (sum)
        return sum;
      ConstantOp plain = product ? product.getRhs().getDefiningOp<ConstantOp>() : nullptr;
      packOperands(op, emitter, target, shared);
      if (plain)
        tied.add(plain, product);
      return Tensor();
    });
    rewriteOnCpu(getOperation(), [&](Operation *op, Emitter &emitter) {
      auto gather = dyn_cast<GatherOp>(op);
      return gather ? tied.lookUp(gather, emitter) : Tensor();
    });
  }
};
} // namespace

} // namespace sluice
