#include "compiler/schedule/Passes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_JOINKERNELSPASS
#include "compiler/schedule/Passes.h.inc"

/// A head of attention is no larger. Beyond this, a product needs to be shared among threads by its columns.
static constexpr int64_t kMostHeadSize = 256;
/// A shorter row is too few tiles to pay for reading the weights again.
static constexpr int64_t kLeastRowPixels = 24;
static constexpr int64_t kMostMemberWeights = 32 << 10;
static constexpr int64_t kMostRingRows = 7;

template <typename Op>
static Op getAnchor(FusionOp fusion) {
  return *fusion.getOps<Op>().begin();
}

static Value getYielded(FusionOp fusion) { return fusion.getBody()->back().getOperand(0); }

/// The kernel of this kind that computes `tensor` in order, for `user` alone.
static FusionOp getProducer(Value tensor, FusionOp user, KernelKind kind) {
  auto producer = skipReshapes(tensor).getDefiningOp<FusionOp>();
  if (!producer || producer.getKind() != kind || producer->getBlock() != user->getBlock() ||
      !producer.getType().getElementType().isF32() || getYielded(producer).getDefiningOp<TransposeOp>())
    return nullptr;
  return llvm::all_of(producer->getUsers(), [&](Operation *op) { return user->isAncestor(op); }) ? producer
                                                                                                 : nullptr;
}

/// The same, where the user has no other use for it.
static FusionOp getSoleProducer(Value tensor, FusionOp user, KernelKind kind) {
  Value source = tensor;
  while (source.hasOneUse() && source.getDefiningOp<ReshapeOp>())
    source = source.getDefiningOp()->getOperand(0);
  return source.hasOneUse() ? getProducer(tensor, user, kind) : nullptr;
}

static void makeChain(ArrayRef<FusionOp> members, Location location) {
  FusionOp last = members.back();
  OpBuilder builder(last);
  auto chain = FusionOp::create(builder, location, last.getType(), KernelKind::Chain, last.getSizes(),
                                /*run=*/nullptr);
  last->replaceAllUsesWith(chain);
  builder.createBlock(&chain.getRegion());
  Operation *end = prim::YieldOp::create(builder, location, last);
  for (FusionOp member : members)
    member->moveBefore(end);
}

static bool isSmallHead(int64_t size) { return !ShapedType::isDynamic(size) && size <= kMostHeadSize; }

static bool hasWeights(MatMulOp product) {
  return product.getRhs().getDefiningOp<UnpackOp>().getInput().getDefiningOp<ConstantOp>();
}

static Extents getMatrix(Value tensor) { return Extents(ArrayRef(getExtents(tensor)).take_back(2)); }

static bool keepsRows(FusionOp fusion, const Extent &columns) {
  return llvm::all_of(fusion.getOps<ReduceOp>(), [&](ReduceOp reduce) {
    Extents whole = withoutUnits(getExtents(reduce.getInput()));
    return !whole.empty() && whole.back() == columns && whole == withoutUnits(getExtents(fusion)) &&
           withoutUnits(getExtents(reduce)).size() + 1 == whole.size();
  });
}

/// The kernel of a product of two computed matrices, whose rows `weighting` alone goes along.
static FusionOp findScoring(FusionOp weighting) {
  for (Value operand : getOperandsReadInStep(weighting)) {
    FusionOp scoring = getProducer(operand, weighting, KernelKind::Matmul);
    MatMulOp product = scoring ? getAnchor<MatMulOp>(scoring) : nullptr;
    if (product && !hasWeights(product) && keepsRows(weighting, getMatrix(product).back()))
      return scoring;
  }
  return nullptr;
}

static bool hasSmallHeads(FusionOp scoring) {
  return isSmallHead(getAnchor<MatMulOp>(scoring).getLhs().getType().getShape().back());
}

static void joinAttention(FusionOp mixing) {
  auto second = getAnchor<MatMulOp>(mixing);
  Extents matrix = getMatrix(second.getLhs());
  auto weighting = skipReshapes(second.getLhs()).getDefiningOp<FusionOp>();
  if (!weighting || weighting.getKind() != KernelKind::Rows || !keepsRows(weighting, matrix.back()) ||
      hasWeights(second))
    return;
  auto stayApart = [&](const Twine &reason) {
    noteMissed(second, "not one kernel of attention, since " + reason);
  };
  if (!getSoleProducer(second.getLhs(), mixing, KernelKind::Rows))
    return stayApart("the weights are also needed elsewhere, as a gradient needs them");
  FusionOp scoring = findScoring(weighting);
  if (!scoring || getMatrix(getAnchor<MatMulOp>(scoring)) != matrix)
    return stayApart(
        "the scores are needed elsewhere, or do not come straight from a product of queries and keys");
  if (!hasSmallHeads(scoring) || !isSmallHead(second.getType().getShape().back()))
    return stayApart("a head's size is unknown or over " + Twine(kMostHeadSize));
  makeChain({scoring, weighting, mixing}, scoring.getLoc());
}

/// Where the weights have to be in memory, the scores still need not be. A single matrix is better shared
/// among threads by its columns.
static void joinWeighting(FusionOp weighting) {
  FusionOp scoring = findScoring(weighting);
  if (scoring && hasSmallHeads(scoring) && withoutUnits(getExtents(weighting)).size() > 2)
    makeChain({scoring, weighting}, scoring.getLoc());
}

static bool suitsRows(ConvOp conv) {
  RankedTensorType filter = conv.getFilter().getType();
  return conv.getGroups() == 1 && filter.getRank() == 4 && filter.hasStaticShape() &&
         filter.getNumElements() <= kMostMemberWeights;
}

static bool isUnpaddedPointwise(ConvOp conv) { return conv.getLows().empty() && conv.isPointwise(); }

static bool hasLongRows(Value image) {
  int64_t pixels = getTensorType(image).getDimSize(2);
  return ShapedType::isDynamic(pixels) || pixels >= kLeastRowPixels;
}

static FusionOp findExpanding(FusionOp filtering) {
  auto depthwise = getAnchor<ConvOp>(filtering);
  FusionOp producer = getSoleProducer(depthwise.getInput(), filtering, KernelKind::Conv);
  int64_t span = (depthwise.getFilter().getType().getDimSize(0) - 1) * depthwise.getDilations().front() + 1;
  if (!producer || !hasLongRows(depthwise.getInput()) || span > kMostRingRows)
    return nullptr;
  auto conv = getAnchor<ConvOp>(producer);
  return suitsRows(conv) && getExtents(conv) == getExtents(depthwise.getInput()) ? producer : nullptr;
}

static FusionOp findProjecting(FusionOp filtering) {
  auto depthwise = getAnchor<ConvOp>(filtering);
  auto user = filtering->hasOneUse() ? filtering->user_begin()->getParentOfType<FusionOp>() : nullptr;
  if (!user || user.getKind() != KernelKind::Conv || !hasLongRows(depthwise))
    return nullptr;
  auto conv = getAnchor<ConvOp>(user);
  bool follows = getSoleProducer(conv.getInput(), user, KernelKind::Depthwise) == filtering &&
                 getExtents(conv.getInput()) == getExtents(depthwise);
  return follows && suitsRows(conv) && isUnpaddedPointwise(conv) ? user : nullptr;
}

static void joinBottleneck(FusionOp filtering) {
  SmallVector<FusionOp> members = {findExpanding(filtering), filtering, findProjecting(filtering)};
  llvm::erase(members, nullptr);
  if (members.size() > 1)
    makeChain(members, filtering.getLoc());
}

/// Bands of attention whose keys are found at run time share their code, which as members they could not.
static bool isBand(FusionOp fusion) {
  return fusion.getKind() == KernelKind::Chain && fusion.getType().hasStaticShape() &&
         !(*fusion.getOps<FusionOp>().begin()).getType().hasStaticShape();
}

static void joinConcat(FusionOp fusion) {
  auto concat = getAnchor<ConcatOp>(fusion);
  for (Value input : concat.getInputs()) {
    auto member = input.getDefiningOp<FusionOp>();
    if (member && member->hasOneUse() && member->getBlock() == fusion->getBlock() && !isBand(member) &&
        (isTiled(member.getKind()) || member.getKind() == KernelKind::Loop ||
         member.getKind() == KernelKind::Chain))
      member->moveBefore(concat);
    // A concat as a member needs to know only where it starts, whatever its shape.
    FusionOp inner = concat.isLeading() ? getSoleProducer(input, fusion, KernelKind::Concat) : nullptr;
    if (inner)
      inner->moveBefore(&fusion.getBody()->front());
  }
}

namespace {
struct JoinKernelsPass : impl::JoinKernelsPassBase<JoinKernelsPass> {
  void runOnOperation() override {
    SmallVector<FusionOp> fusions;
    getOperation().walk([&](FusionOp fusion) { fusions.push_back(fusion); });
    for (FusionOp fusion : fusions) {
      if (fusion->getParentOfType<FusionOp>())
        continue;
      if (fusion.getKind() == KernelKind::Matmul)
        joinAttention(fusion);
      else if (fusion.getKind() == KernelKind::Depthwise)
        joinBottleneck(fusion);
      else if (fusion.getKind() == KernelKind::Concat)
        joinConcat(fusion);
    }
    for (FusionOp fusion : fusions)
      if (fusion.getKind() == KernelKind::Rows && !fusion->getParentOfType<FusionOp>())
        joinWeighting(fusion);
  }
};
} // namespace

} // namespace sluice
