#include "compiler/backend/cuda/Attention.h"
#include "compiler/backend/cuda/Epilogue.h"
#include "compiler/backend/cuda/Passes.h"
#include "compiler/prim/builder/Cleanup.h"
#include "dialects/common/Devices.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Algorithms.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace sluice::prim;
using sluice::cuda::Epilogue;

namespace sluice {

#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#include "compiler/backend/cuda/Passes.h.inc"

/// cuDNN takes about a second to compile a graph, which only a large contraction earns back.
static constexpr double kLeastProductsToCompileFor = 1 << 27;

/// Whether an operand, with the use that it has in the kernel, is computed there.
using IsCopied = llvm::function_ref<bool(Value operand, Operation *user)>;

/// Each use gets a copy of its own, since another may need the same tensor in memory.
static Operation *copyWithViews(OpBuilder &builder, Operation *op, const IRMapping &members,
                                IsCopied isCopied) {
  IRMapping operands;
  for (Value operand : getTensorOperands(op)) {
    if (Value member = members.lookupOrNull(operand))
      operands.map(operand, member);
    else if (operand.getDefiningOp() && !operands.contains(operand) && isCopied(operand, op))
      operands.map(operand, copyWithViews(builder, operand.getDefiningOp(), {}, isCopied)->getResult(0));
  }
  return builder.clone(*op, operands);
}

/// Replaces `ops`, which are in order. The first gives the kernel its location.
static void outline(ArrayRef<Operation *> ops, KernelKind kind,
                    llvm::function_ref<IsCopied(Operation *)> getRule) {
  OpBuilder builder(ops.back());
  Value result = ops.back()->getResult(0);
  auto fusion = FusionOp::create(builder, ops.front()->getLoc(), result.getType(), kind,
                                 getDynamicSizes(result), /*run=*/nullptr);
  builder.createBlock(&fusion.getRegion());
  IRMapping members;
  for (Operation *op : ops)
    members.map(op->getResult(0), copyWithViews(builder, op, members, getRule(op))->getResult(0));
  prim::YieldOp::create(builder, result.getLoc(), members.lookup(result));
  result.replaceAllUsesWith(fusion);
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

static bool isScalarConstant(Value tensor) {
  return tensor.getDefiningOp<ConstantOp>() && getTensorType(tensor).getRank() == 0;
}

static void outlineAttention(MatMulOp mixing) {
  std::optional<cuda::Attention> attention = cuda::Attention::find(mixing);
  if (!attention)
    return;
  SmallVector<Operation *> ops = attention->ops;
  auto heads = mixing->hasOneUse() ? dyn_cast<TransposeOp>(*mixing->user_begin()) : nullptr;
  if (heads && heads->getBlock() == mixing->getBlock() &&
      heads.getPermutation().back() + 1 == heads.getType().getRank())
    ops.push_back(heads);
  auto isCheap = [](Value operand, Operation *) {
    Operation *op = operand.getDefiningOp();
    return isa<BroadcastOp, SliceOp, TransposeOp>(op) || isUnitReshape(op) || widensHalves(op) ||
           isScalarConstant(operand);
  };
  outline(ops, KernelKind::Attention, [&](Operation *) -> IsCopied { return isCheap; });
}

/// Whether a library has the epilogue ready. Its ReLU may turn a NaN into 0, so exact float32 keeps its own.
static bool isPrecompiled(const Epilogue &epilogue, bool isExact) {
  if (!epilogue.activation.empty() && (isExact || !epilogue.isRelu()))
    return false;
  if (auto product = dyn_cast<MatMulOp>(epilogue.contraction))
    return product.getLhs().getType().getShape().back() > 0;
  return epilogue.bias != nullptr;
}

/// With sizes that vary, cuDNN would compile again and again.
static bool isWorthCompiling(Operation *contraction) {
  RankedTensorType result = getTensorType(contraction->getResult(0));
  RankedTensorType right = getTensorType(contraction->getOperand(1));
  if (!result.hasStaticShape() || !right.hasStaticShape())
    return false;
  ArrayRef<int64_t> depth =
      right.getShape().drop_back().take_back(isa<ConvOp>(contraction) ? right.getRank() : 1);
  return static_cast<double>(result.getNumElements()) * static_cast<double>(llvm::product_of(depth)) >=
         kLeastProductsToCompileFor;
}

static void outlineEpilogue(Operation *contraction, TargetAttr target) {
  Type element = getTensorType(contraction->getResult(0)).getElementType();
  if (element.isF64())
    return;
  bool isExact = !isHalf(element) && target.getPrecision() != Precision::Tf32;
  bool mayCompile = !isExact && isWorthCompiling(contraction);
  std::vector<Epilogue> all = Epilogue::findAll(contraction);
  auto candidates = llvm::reverse(all);
  auto chosen = llvm::find_if(
      candidates, [&](const Epilogue &epilogue) { return mayCompile || isPrecompiled(epilogue, isExact); });
  // If a generated kernel has to follow anyway, it can as well do all.
  if (chosen == candidates.end() || (isExact && chosen != candidates.begin()))
    return;
  const Epilogue &epilogue = *chosen;
  if (!epilogue.bias && !epilogue.addend && epilogue.activation.empty())
    return;

  auto isReadByLibrary = [&](Value operand, Operation *user) -> bool {
    if (auto conv = dyn_cast<ConvOp>(contraction))
      return user == conv && operand == conv.getFilter();
    return !isa<TransposeOp>(user) && isMatrixView(operand.getDefiningOp());
  };
  auto isOnWayFromMemory = [&](Value operand, Operation *) {
    return operand != epilogue.bias && operand != epilogue.addend;
  };
  SmallVector<Operation *> ops = {contraction};
  ops.append(epilogue.ops);
  bool isForCublas = isa<MatMulOp>(contraction) && isPrecompiled(epilogue, isExact);
  outline(ops, isForCublas ? KernelKind::Cublas : KernelKind::Cudnn, [&](Operation *op) {
    return op == contraction ? IsCopied(isReadByLibrary) : IsCopied(isOnWayFromMemory);
  });
}

namespace {
struct OutlineKernelsPass : impl::OutlineKernelsPassBase<OutlineKernelsPass> {
  SmallVector<Operation *> findContractions() {
    SmallVector<Operation *> found;
    getOperation().walk([&](Contraction op) {
      if (isOnGpu(op->getResult(0)) && !op->getParentOfType<FusionOp>())
        found.push_back(op);
    });
    return found;
  }

  void runOnOperation() override {
    // Each erases only products that come before it.
    for (Operation *op : findContractions())
      if (auto product = dyn_cast<MatMulOp>(op))
        outlineAttention(product);
    // Of two contractions that are added, the later one takes the other as its addend.
    SmallVector<Operation *> rest = findContractions();
    for (Operation *op : llvm::reverse(rest))
      if (getAlgorithm(op) == Algorithm::LibraryGemm || getAlgorithm(op) == Algorithm::LibraryConv)
        outlineEpilogue(op, getTarget(getOperation()));
    eraseDeadOps(getOperation().front());
  }
};
} // namespace

} // namespace sluice
