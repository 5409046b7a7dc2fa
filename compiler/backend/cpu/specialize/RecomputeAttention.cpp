#include "compiler/backend/Specializing.h"
#include "compiler/backend/cpu/Passes.h"
#include "compiler/backend/cpu/specialize/Attention.h"
#include "compiler/prim/builder/Cleanup.h"
#include "compiler/prim/builder/Rewriting.h"
#include "dialects/prim/Sizes.h"
#include "dialects/prim/Softmax.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_RECOMPUTEATTENTIONPASS
#include "compiler/backend/cpu/Passes.h.inc"

static bool swapsLastAxes(TransposeOp op) {
  Axes swapped = getAxisRange(0, op.getType().getRank());
  std::swap(swapped.back(), swapped[swapped.size() - 2]);
  return op.getPermutation() == ArrayRef(swapped);
}

namespace {
/// All that is computed from attention's weights a row at a time, up to the products in which it ends. The
/// first of those is attention's own. The others give the gradients of the queries, the keys and the values.
class AttentionGradient {
public:
  AttentionGradient(Value weights, cpu::LongAttention attention)
      : weights(weights), type(getTensorType(weights)), attention(std::move(attention)) {}

  void recompute() {
    if (!findEnds() || ends.size() < 2)
      return;
    llvm::sort(ends, [](const End &a, const End &b) { return a.product->isBeforeInBlock(b.product); });
    ends.erase(ends.begin());
    for (const End &end : ends) {
      inputs.insert(end.getOtherFactor());
      collectInputs(end.scores);
    }
    Operation *first = ends.front().product;
    if (!llvm::all_of(inputs, [&](Value input) { return hoistBefore(input, first); }))
      return;
    Emitter emitter(first);
    SmallVector<SmallVector<Tensor>> parts(ends.size());
    SmallVector<cpu::Band> bands = attention.findBands(makeGuard(emitter));
    for (const cpu::Band &band : bands) {
      inBand.clear();
      for (auto [end, ownParts] : llvm::zip_equal(ends, parts))
        addPart(end, band, emitter, ownParts);
    }
    for (auto [end, ownParts] : llvm::zip_equal(ends, parts)) {
      Tensor whole = concat(ownParts, type.getRank() - 2);
      whole = end.isLeft ? whole : whole.swapAxes(type.getRank() - 2, type.getRank() - 1);
      end.product->getResult(0).replaceAllUsesWith(whole.getValue());
    }
  }

private:
  struct End {
    Value getOtherFactor() const { return product->getOperand(isLeft ? 1 : 0); }

    Operation *product;
    Value scores;
    bool isLeft;
    bool sumsOverKeys;
  };

  bool hasScoresShape(Value tensor) const { return getTensorType(tensor).getShape() == type.getShape(); }

  bool addEnd(OpOperand &use, Value scores, bool isTransposed) {
    auto product = dyn_cast<MatMulOp>(use.getOwner());
    bool isLeft = use.getOperandNumber() == 0;
    ends.push_back({product, scores, isLeft, isLeft != isTransposed});
    return product && product.getType().hasStaticShape() && product->getBlock() == weights.getParentBlock();
  }

  /// The broadcasts of a row's sum back along that row. Nothing if the sum has another use.
  std::optional<SmallVector<Value>> findSpreadSums(Value sums) const {
    SmallVector<Value> spread;
    for (Operation *user : sums.getUsers()) {
      Value result = user->getNumResults() == 1 ? user->getResult(0) : Value();
      if (isa<BroadcastOp>(user) && hasScoresShape(result) && getRowValues(result)) {
        spread.push_back(result);
        continue;
      }
      std::optional<SmallVector<Value>> further = isUnitReshape(user) ? findSpreadSums(result) : std::nullopt;
      if (!further)
        return std::nullopt;
      spread.append(*further);
    }
    return spread;
  }

  bool follow(OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<MapOp>(user)) {
      derived.insert(user->getResult(0));
      return true;
    }
    if (auto reduce = dyn_cast<ReduceOp>(user)) {
      std::optional<SmallVector<Value>> spread = findSpreadSums(reduce);
      if (!spread || reduce.getFunction() != Function::Add ||
          reduce.getAxes() != ArrayRef(type.getRank() - 1))
        return false;
      derived.insert_range(*spread);
      return true;
    }
    if (auto transpose = dyn_cast<TransposeOp>(user); transpose && swapsLastAxes(transpose))
      return llvm::all_of(transpose->getUses(), [&](OpOperand &end) { return addEnd(end, use.get(), true); });
    return addEnd(use, use.get(), /*isTransposed=*/false);
  }

  /// False if anything else needs a whole tensor of scores.
  bool findEnds() {
    derived.insert(weights);
    // Following a use may add to the list.
    size_t next = 0;
    while (next < derived.size())
      if (Value scores = derived[next++];
          !llvm::all_of(scores.getUses(), [&](OpOperand &use) { return follow(use); }))
        return false;
    return true;
  }

  /// What a band of `scores` is computed from. Empty if it is read from memory, or is the weights.
  SmallVector<Value> getSources(Value scores) const {
    Operation *op = scores.getDefiningOp();
    if (scores == weights || !op)
      return {};
    if (isa<BroadcastOp>(op) && derived.contains(scores))
      return {getRowValues(scores).getDefiningOp<ReduceOp>().getInput()};
    auto map = dyn_cast<MapOp>(op);
    auto isComputed = [&](Value input) {
      return input.getDefiningOp<MatMulOp>() || !getSources(input).empty();
    };
    if (map && (derived.contains(scores) || llvm::any_of(map.getInputs(), isComputed)))
      return map.getInputs();
    return {};
  }

  void collectInputs(Value scores) {
    if (scores == weights || !visited.insert(scores).second)
      return;
    SmallVector<Value> sources = getSources(scores);
    if (auto map = scores.getDefiningOp<MapOp>(); map && !sources.empty())
      staysFinite &= isSafe(map);
    for (Value source : sources)
      collectInputs(source);
    if (auto product = scores.getDefiningOp<MatMulOp>())
      inputs.insert_range(ArrayRef<Value>{product.getLhs(), product.getRhs()});
    else if (sources.empty())
      inputs.insert(scores);
  }

  /// Whether a step keeps finite numbers finite, short of an overflow.
  static bool isSafe(MapOp op) {
    using enum Function;
    if (op.getFunction() == Div)
      return std::fabs(getSplatReal(op.getInputs()[1]).value_or(0)) >= 0.1;
    return llvm::is_contained({Add, Sub, Mul, Neg, Select}, op.getFunction());
  }

  /// Whether `scores` is 0 wherever a weight is, as long as all is finite.
  bool vanishesWithWeights(Value scores) const {
    auto map = scores.getDefiningOp<MapOp>();
    if (scores == weights || !map || !derived.contains(scores))
      return scores == weights || getSplatReal(scores) == 0.0;
    auto vanishes = [&](Value input) { return vanishesWithWeights(input); };
    if (map.getFunction() == Function::Mul)
      return llvm::any_of(map.getInputs(), vanishes);
    return llvm::all_of(map.getInputs()
                            .drop_front(map.getFunction() == Function::Select ? 1 : 0)
                            .drop_back(map.getFunction() == Function::Div ? 1 : 0),
                        vanishes);
  }

  /// A hidden key may be left out only if all its terms are exactly 0.
  Tensor makeGuard(Emitter &emitter) const {
    auto sumVanishes = [&](Value scores) {
      return !scores.getDefiningOp<BroadcastOp>() || vanishesWithWeights(getSources(scores).front());
    };
    bool maySkip = staysFinite && llvm::all_of(derived, sumVanishes) &&
                   llvm::all_of(ends, [&](const End &end) { return vanishesWithWeights(end.scores); });
    // It has room for the sums, and overflows before any term does.
    Tensor bound = emitter.scalar(type.getElementType(), maySkip ? 0x1p30 : std::nan(""));
    for (Value input : inputs)
      if (getTensorType(input).getElementType().isF32())
        bound = bound * max(cpu::findLargestMagnitude(emitter.wrap(input)), 1);
    return bound * 0;
  }

  /// Only views without sizes move, which cannot depend on a check.
  static bool hoistBefore(Value value, Operation *point) {
    Operation *op = value.getDefiningOp();
    if (!op || op->getBlock() != point->getBlock() || op->isBeforeInBlock(point))
      return true;
    if (!isa<View, ConstantOp>(op) || !llvm::all_of(op->getOperands(), isTensor) ||
        !llvm::all_of(op->getOperands(), [&](Value operand) { return hoistBefore(operand, point); }))
      return false;
    op->moveBefore(point);
    return true;
  }

  Tensor compute(Value scores, const cpu::Band &band, Emitter &emitter) {
    if (scores == weights)
      return attention.getWeights(band, emitter);
    if (auto product = scores.getDefiningOp<MatMulOp>())
      return matmul(band.cutQueries(emitter.wrap(product.getLhs())),
                    emitter.wrap(product.getRhs()).slice(type.getRank() - 1, band.firstKey, band.keys));
    auto sources = llvm::map_to_vector(
        getSources(scores), [&](Value source) -> Operand { return getBand(source, band, emitter); });
    if (sources.empty())
      return band.cut(emitter.wrap(scores));
    if (auto op = scores.getDefiningOp<MapOp>())
      return map(op.getFunction(), sources, getTensorType(op).getElementType());
    return sumRows(sources.front().tensor).broadcastTo(sources.front().tensor.shape());
  }

  Tensor getBand(Value scores, const cpu::Band &band, Emitter &emitter) {
    if (Tensor known = inBand.lookup(scores))
      return known;
    Tensor computed = compute(scores, band, emitter);
    return inBand[scores] = computed;
  }

  /// A sum over the keys has a part for each band. One over the queries has a single part, which grows.
  void addPart(const End &end, const cpu::Band &band, Emitter &emitter, SmallVector<Tensor> &parts) {
    int64_t last = type.getRank() - 1;
    Tensor scores = getBand(end.scores, band, emitter);
    Tensor other = emitter.wrap(end.getOtherFactor());
    other = end.isLeft ? other : other.swapAxes(last - 1, last);
    if (end.sumsOverKeys)
      return parts.push_back(matmul(scores, band.cutKeys(other)));
    Tensor part = matmul(scores.swapAxes(last - 1, last), band.cutQueries(other));
    Shape lows(last + 1, 0);
    lows[last - 1] = band.firstKey;
    Shape shape = part.shape();
    shape[last - 1] = type.getDimSize(last);
    part = part.pad(part.scalar(0.0), lows, shape);
    parts = {parts.empty() ? part : parts.front() + part};
  }

  Value weights;
  RankedTensorType type;
  cpu::LongAttention attention;
  /// The tensors with the shape of the scores that depend on the weights.
  llvm::SetVector<Value> derived;
  SmallVector<End> ends;
  llvm::SetVector<Value> inputs;
  DenseSet<Value> visited;
  bool staysFinite = true;
  DenseMap<Value, Tensor> inBand;
};

struct RecomputeAttentionPass : impl::RecomputeAttentionPassBase<RecomputeAttentionPass> {
  void runOnOperation() override {
    if (getTarget(getOperation()).hasGpu())
      return;
    SmallVector<MapOp> candidates;
    getOperation().walk([&](MapOp op) { candidates.push_back(op); });
    for (MapOp op : candidates)
      if (std::optional<cpu::LongAttention> attention = cpu::LongAttention::find(op))
        AttentionGradient(op, *attention).recompute();
    eraseDeadOps(getOperation().front());
  }
};
} // namespace

} // namespace sluice
