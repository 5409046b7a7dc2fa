#include "compiler/backend/Specializing.h"
#include "compiler/backend/cpu/Passes.h"
#include "dialects/prim/Sizes.h"
#include "dialects/prim/Softmax.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_SKIPHIDDENSCORESPASS
#include "compiler/backend/cpu/Passes.h.inc"

/// A causal mask then leaves 9/16 of the work. Finer bands would pack the keys too often.
static constexpr int64_t kBands = 8;
static constexpr int64_t kLeastQueries = 1024;
/// The exponential of a logit that is so far below the largest is 0 in float32.
static constexpr double kVanishingDistance = 110;
static constexpr size_t kMostMaskingSteps = 6;

namespace {
/// The steps from the product of queries and keys to the logits. Each is monotonic in the scores, so bounds
/// on those give bounds on the logits.
class Masking {
public:
  bool find(Value logits) {
    if (auto found = logits.getDefiningOp<MatMulOp>(); found && !found.getRhs().getDefiningOp<ConstantOp>()) {
      scoring = found;
      return true;
    }
    auto map = logits.getDefiningOp<MapOp>();
    if (!map || steps.size() == kMostMaskingSteps)
      return false;
    for (OpOperand &operand : map.getInputsMutable()) {
      steps.push_back(&operand);
      if (isMonotonic(map.getFunction(), operand.getOperandNumber()) && operand.get().hasOneUse() &&
          find(operand.get()))
        return true;
      steps.pop_back();
    }
    return false;
  }

  /// Whether the mask, or anything else that the steps read, differs along this axis.
  bool variesAlong(int64_t axis) const {
    return llvm::any_of(steps, [&](OpOperand *scores) {
      return llvm::any_of(cast<MapOp>(scores->getOwner()).getInputs(), [&](Value input) {
        auto broadcast = input.getDefiningOp<BroadcastOp>();
        return input != scores->get() && (!broadcast || llvm::is_contained(broadcast.getAxes(), axis));
      });
    });
  }

  /// The logits of other `scores`, which stand for those from `starts` on.
  Tensor apply(Tensor scores, ArrayRef<Size> starts) const {
    for (OpOperand *step : llvm::reverse(steps)) {
      auto op = cast<MapOp>(step->getOwner());
      auto cut = [&](Value input) -> Operand {
        return input == step->get()
                   ? scores
                   : scores.getEmitter().wrap(input).slice(starts, scores.shape(), Axes(starts.size(), 1));
      };
      scores = map(op.getFunction(), llvm::map_to_vector(op.getInputs(), cut));
    }
    return scores;
  }

  MatMulOp scoring;

private:
  static bool isMonotonic(Function function, unsigned operand) {
    return llvm::is_contained({Function::Add, Function::Sub, Function::Mul}, function) ||
           (function == Function::Div && operand == 0) || (function == Function::Select && operand > 0);
  }

  /// Where each takes the scores, from the last to the first.
  SmallVector<OpOperand *> steps;
};
} // namespace

/// No score is larger. It is NaN if a value is not finite, since even a weight of 0 would pass that on.
static Tensor boundScores(Tensor queries, Tensor keys, Tensor values) {
  auto findLargest = [](Tensor x) {
    // Any order will do, so it takes that of the memory.
    while (auto transpose = x.getValue().getDefiningOp<TransposeOp>())
      x = x.getEmitter().wrap(transpose.getInput());
    return abs(x).reduceAll(Function::Max);
  };
  auto termsWithRounding = 1.01 * static_cast<double>(queries.size(-1).getStatic());
  return findLargest(queries) * findLargest(keys) * termsWithRounding + findLargest(values) * 0;
}

/// [band, key]: whether some query of the band may give the key a weight.
static Tensor findVisibleKeys(const Masking &masking, Tensor bound, const Shape &maskShape,
                              int64_t bandRows) {
  Shape origin(maskShape.size(), 0);
  Tensor ofMost = masking.apply(bound.broadcastTo(maskShape), origin);
  Tensor ofLeast = masking.apply((-bound).broadcastTo(maskShape), origin);
  int64_t last = ofMost.rank() - 1;
  Tensor threshold = min(ofMost, ofLeast).reduce(Function::Max, last, /*keep=*/true) - kVanishingDistance;
  // They are computed again, which is faster than keeping them.
  ofMost = masking.apply((bound * 1.01).broadcastTo(maskShape), origin);
  ofLeast = masking.apply((bound * -1.01).broadcastTo(maskShape), origin);
  Tensor isVisible = where(max(ofMost, ofLeast) < threshold, bound.scalar(0.0), 1);

  Size masks = product(ArrayRef(maskShape).drop_back(2));
  Size keys = maskShape.back();
  return isVisible.reshape({masks, maskShape[last - 1], keys})
             .pad(bound.scalar(0.0), {0, 0, 0}, {masks, kBands * bandRows, keys})
             .reshape({masks, kBands, bandRows, keys})
             .reduce(Function::Max, {0, 2}) > 0;
}

static Tensor attendInBands(MatMulOp mixing, Masking &masking, const Shape &maskShape, Emitter &emitter) {
  Tensor queries = emitter.wrap(masking.scoring.getLhs());
  Tensor keys = emitter.wrap(masking.scoring.getRhs());
  Tensor values = emitter.wrap(mixing.getRhs());
  int64_t last = queries.rank() - 1;
  int64_t rows = queries.size(-2).getStatic();
  int64_t bandRows = llvm::divideCeilSigned(rows, kBands);
  Tensor isVisible = findVisibleKeys(masking, boundScores(queries, keys, values), maskShape, bandRows);
  Tensor positions = emitter.iota(keys.size(-1));
  Shape firsts =
      where(isVisible, positions, emitter.integer(keys.size(-1))).reduce(Function::Min, 1).toSizes();
  Shape ends = where(isVisible, positions + 1, 0).reduce(Function::Max, 1).toSizes();

  SmallVector<Tensor> bands;
  for (int64_t band = 0; band < kBands; ++band) {
    Shape starts(last - 1, 0);
    starts.append({band * bandRows, firsts[band]});
    Size count = maximum(ends[band] - firsts[band], 0);
    Tensor scores =
        matmul(queries.slice(last - 1, band * bandRows, std::min(bandRows, rows - band * bandRows)),
               keys.slice(last, firsts[band], count));
    Tensor logits = masking.apply(scores, starts);
    Tensor powers = exp(logits - logits.reduce(Function::Max, last, /*keep=*/true));
    // With another axis, a band is no member of the concat's kernel, and can share its code with the others.
    bands.push_back(
        matmul(powers * (1 / sumRows(powers)), values.slice(last - 1, firsts[band], count)).insertAxis(0));
  }
  return concat(bands, last).reshape(emitter.wrap(mixing).shape());
}

static Tensor skipHiddenScores(MatMulOp mixing, Emitter &emitter) {
  RankedTensorType weights = mixing.getLhs().getType();
  int64_t last = weights.getRank() - 1;
  if (!weights.getElementType().isF32() || !weights.hasStaticShape() || !mixing.getType().hasStaticShape() ||
      std::min(weights.getDimSize(last - 1), weights.getDimSize(last)) < kLeastQueries ||
      !mixing.getLhs().hasOneUse())
    return {};
  Value logits = findLogits(mixing.getLhs());
  Masking masking;
  if (!logits || !masking.find(logits) || !masking.scoring.getLhs().getType().hasStaticShape() ||
      !masking.variesAlong(last - 1) || !masking.variesAlong(last))
    return {};
  Shape maskShape;
  for (int64_t axis = 0; axis <= last; ++axis)
    maskShape.push_back(masking.variesAlong(axis) ? weights.getDimSize(axis) : 1);
  // Looking at the mask pays only if several heads share it.
  if (product(maskShape) == weights.getNumElements())
    return {};
  return attendInBands(mixing, masking, maskShape, emitter);
}

namespace {
struct SkipHiddenScoresPass : impl::SkipHiddenScoresPassBase<SkipHiddenScoresPass> {
  void runOnOperation() override {
    rewriteOnCpu(getOperation(), [](Operation *op, Emitter &emitter) {
      auto product = dyn_cast<MatMulOp>(op);
      return product ? skipHiddenScores(product, emitter) : Tensor();
    });
  }
};
} // namespace

} // namespace sluice
