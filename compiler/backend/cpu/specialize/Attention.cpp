#include "compiler/backend/cpu/specialize/Attention.h"

#include "dialects/prim/Sizes.h"
#include "dialects/prim/Softmax.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cpu {

/// A causal mask then leaves 9/16 of the work. Finer bands would pack the keys too often.
static constexpr int64_t kBands = 8;
static constexpr int64_t kLeastQueries = 1024;
/// The exponential of a logit that is so far below the largest is 0 in float32.
static constexpr double kVanishingDistance = 110;
static constexpr size_t kMostMaskingSteps = 6;

Tensor Band::cut(Tensor scores) const { return cutQueries(scores).slice(scores.rank() - 1, firstKey, keys); }

Tensor findLargestMagnitude(Tensor x) {
  // Any order will do, so it takes that of the memory.
  while (isa_and_nonnull<TransposeOp, BroadcastOp>(x.getValue().getDefiningOp()))
    x = x.getEmitter().wrap(x.getValue().getDefiningOp()->getOperand(0));
  return abs(x).reduceAll(Function::Max);
}

static bool isMonotonic(Function function, unsigned operand) {
  return llvm::is_contained({Function::Add, Function::Sub, Function::Mul}, function) ||
         (function == Function::Div && operand == 0) || (function == Function::Select && operand > 0);
}

std::optional<LongAttention> LongAttention::find(Value weights) {
  LongAttention attention;
  attention.type = getTensorType(weights);
  ArrayRef<int64_t> shape = attention.type.getShape();
  if (!attention.type.getElementType().isF32() || !attention.type.hasStaticShape() || shape.size() < 2 ||
      *llvm::min_element(shape.take_back(2)) < kLeastQueries)
    return std::nullopt;
  Value logits = findLogits(weights);
  return logits && attention.findScoring(logits) ? std::optional(attention) : std::nullopt;
}

bool LongAttention::findScoring(Value logits) {
  if (auto product = logits.getDefiningOp<MatMulOp>()) {
    queries = product.getLhs();
    keys = product.getRhs();
    return !keys.getDefiningOp<ConstantOp>() && getTensorType(queries).hasStaticShape();
  }
  auto map = logits.getDefiningOp<MapOp>();
  if (!map || steps.size() == kMostMaskingSteps)
    return false;
  for (OpOperand &operand : map.getInputsMutable()) {
    steps.push_back(&operand);
    if (isMonotonic(map.getFunction(), operand.getOperandNumber()) && operand.get().hasOneUse() &&
        findScoring(operand.get()))
      return true;
    steps.pop_back();
  }
  return false;
}

SmallVector<Value> LongAttention::getMaskingInputs() const {
  SmallVector<Value> inputs;
  for (OpOperand *scores : steps)
    llvm::copy_if(cast<MapOp>(scores->getOwner()).getInputs(), std::back_inserter(inputs),
                  [&](Value input) { return input != scores->get(); });
  return inputs;
}

/// Whether the mask, or anything else that the steps read, differs along this axis.
bool LongAttention::variesAlong(int64_t axis) const {
  return llvm::any_of(getMaskingInputs(), [&](Value input) {
    auto broadcast = input.getDefiningOp<BroadcastOp>();
    return !broadcast || llvm::is_contained(broadcast.getAxes(), axis);
  });
}

Shape LongAttention::getMaskShape() const {
  Shape shape;
  for (int64_t axis = 0; axis < type.getRank(); ++axis)
    shape.push_back(variesAlong(axis) ? type.getDimSize(axis) : 1);
  return shape;
}

/// Looking at a mask pays only if several heads share it.
bool LongAttention::mayHideKeys() const {
  return variesAlong(type.getRank() - 2) && variesAlong(type.getRank() - 1) &&
         product(getMaskShape()) != type.getNumElements();
}

/// The logits of other `scores`, which stand for those from `starts` on.
Tensor LongAttention::mask(Tensor scores, ArrayRef<Size> starts) const {
  for (OpOperand *step : llvm::reverse(steps)) {
    auto op = cast<MapOp>(step->getOwner());
    auto cut = [&](Value input) -> Operand {
      if (input == step->get())
        return scores;
      return scores.getEmitter().wrap(input).slice(starts, scores.shape(), Axes(starts.size(), 1));
    };
    scores = map(op.getFunction(), llvm::map_to_vector(op.getInputs(), cut));
  }
  return scores;
}

/// [band, key]: whether some query of the band may give the key a weight. No score is larger than `bound`.
Tensor LongAttention::findVisibleKeys(Tensor bound, int64_t bandRows) const {
  Shape shape = getMaskShape();
  auto getLogits = [&](Tensor score) { return mask(score.broadcastTo(shape), Shape(shape.size(), 0)); };
  int64_t last = type.getRank() - 1;
  Tensor threshold = min(getLogits(bound), getLogits(-bound)).reduce(Function::Max, last, /*keep=*/true) -
                     kVanishingDistance;
  // With a wider bound these are other ops, so they are computed again, which is faster than keeping them.
  Tensor most = max(getLogits(bound * 1.01), getLogits(bound * -1.01));
  Size masks = product(ArrayRef(shape).drop_back(2));
  return where(most < threshold, bound.scalar(0.0), 1)
             .reshape({masks, shape[last - 1], shape[last]})
             .pad(bound.scalar(0.0), {0, 0, 0}, {masks, kBands * bandRows, shape[last]})
             .reshape({masks, kBands, bandRows, shape[last]})
             .reduce(Function::Max, {0, 2}) > 0;
}

SmallVector<Band> LongAttention::findBands(Tensor guard) const {
  Emitter &emitter = guard.getEmitter();
  int64_t rows = type.getShape().drop_back().back();
  int64_t columns = type.getShape().back();
  int64_t bandRows = llvm::divideCeilSigned(rows, kBands);
  Shape firsts(kBands, 0);
  Shape ends(kBands, columns);
  if (mayHideKeys()) {
    auto termsWithRounding = 1.01 * static_cast<double>(getTensorType(queries).getShape().back());
    Tensor largestTerm =
        findLargestMagnitude(emitter.wrap(queries)) * findLargestMagnitude(emitter.wrap(keys));
    Tensor isVisible = findVisibleKeys(largestTerm * termsWithRounding + guard, bandRows);
    Tensor positions = emitter.iota(columns);
    firsts = where(isVisible, positions, emitter.integer(columns)).reduce(Function::Min, 1).toSizes();
    ends = where(isVisible, positions + 1, 0).reduce(Function::Max, 1).toSizes();
  }
  SmallVector<Band> bands;
  for (int64_t band = 0; band < kBands; ++band)
    bands.push_back({band * bandRows, std::min(bandRows, rows - band * bandRows), firsts[band],
                     maximum(ends[band] - firsts[band], 0)});
  return bands;
}

Tensor LongAttention::getWeights(const Band &band, Emitter &emitter) const {
  int64_t last = type.getRank() - 1;
  Shape starts(last - 1, 0);
  starts.append({band.firstQuery, band.firstKey});
  Tensor scores = matmul(band.cutQueries(emitter.wrap(queries)),
                         emitter.wrap(keys).slice(last, band.firstKey, band.keys));
  Tensor logits = mask(scores, starts);
  Tensor powers = exp(logits - logits.reduce(Function::Max, last, /*keep=*/true));
  return powers * (1 / sumRows(powers));
}

} // namespace sluice::cpu
