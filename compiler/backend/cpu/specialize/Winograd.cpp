#include "dialects/prim/Winograd.h"

#include "compiler/backend/Specializing.h"
#include "compiler/backend/cpu/Passes.h"
#include "compiler/prim/builder/Folding.h"
#include "compiler/prim/interpreter/Winograd.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Sizes.h"
#include "runtime/ops/WinogradFilter.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_WINOGRADPASS
#include "compiler/backend/cpu/Passes.h.inc"

// The weights have one form for all processors, so the model is that of a middling one.
static constexpr double kProductsPerCycle = 16;
static constexpr double kWeightsPerCycle = 1.25;
/// For one channel at one point, in or out.
static constexpr double kTransformCycles = 0.4;
/// For one weight.
static constexpr double kJudgingCycles = 1.5;
/// The model is rough, and the direct form rounds less and has smaller weights.
static constexpr double kMostShare = 0.8;
static constexpr int64_t kTypicalSide = 56;

/// With `points`, or directly if that is 0.
static double estimateCycles(ConvOp op, int64_t points) {
  ArrayRef<int64_t> filter = op.getFilter().getType().getShape();
  ArrayRef<int64_t> result = op.getType().getShape();
  int64_t side = points > 0 ? points : filter[0];
  auto countPatches = [&](int64_t size) {
    return static_cast<double>(
        llvm::divideCeilSigned(ShapedType::isDynamic(size) ? kTypicalSide : size, side - filter[0] + 1));
  };
  double patches = static_cast<double>(std::max<int64_t>(result[0], 1)) * countPatches(result[1]) *
                   countPatches(result[2]);
  auto weights = static_cast<double>(side * side * filter[2] * filter[3]);
  double cycles = std::max(patches * weights / kProductsPerCycle, weights / kWeightsPerCycle);
  if (points == 0)
    return cycles;
  // A filter that changes is judged, transformed by a product of its own, and then packed.
  if (!op.getFilter().getDefiningOp<ConstantOp>()) {
    auto taps = static_cast<double>(filter[0] * filter[1]);
    cycles += taps * static_cast<double>(filter[2] * filter[3]) * kJudgingCycles +
              weights * (taps / kProductsPerCycle + 1 / kWeightsPerCycle);
  }
  return cycles + patches * static_cast<double>(side * side * (filter[2] + filter[3])) * kTransformCycles;
}

static bool hasWinogradForm(ConvOp op) {
  RankedTensorType filter = op.getFilter().getType();
  return filter.getElementType().isF32() && filter.getRank() == 4 && filter.hasStaticShape() &&
         llvm::is_contained({3, 5}, filter.getDimSize(0)) && filter.getDimSize(0) == filter.getDimSize(1) &&
         op.getGroups() == 1 && llvm::product_of(op.getStrides()) == 1 &&
         llvm::product_of(op.getDilations()) == 1 && !op.getFilter().getDefiningOp<UnpackOp>();
}

/// 0 if the direct form is better.
static int64_t choosePoints(ConvOp op) {
  int64_t best = 0;
  double fewest = kMostShare * estimateCycles(op, 0);
  for (int64_t points : {4, 6}) {
    if (!Winograd::exists(points, op.getFilter().getType().getDimSize(0)) ||
        estimateCycles(op, points) >= fewest)
      continue;
    best = points;
    fewest = estimateCycles(op, points);
  }
  return best;
}

static Tensor transformConstant(Emitter &emitter, ElementsAttr filter, int64_t points) {
  ShapedType plain = filter.getShapedType();
  auto type = RankedTensorType::get({points, points, plain.getDimSize(2), plain.getDimSize(3)},
                                    plain.getElementType());
  auto compute = [=] { return transformFilter(HostTensor::fromConstant(filter), points); };
  if (!isWorthDeferring(type, filter))
    return emitter.constant(compute());
  return emitter.lazyConstant(type, {.inputs = {filter},
                                     .formula = "winograd " + describeShape(type.getShape()),
                                     .compute = [=] { return compute().toBytes(); }});
}

static Tensor transform(Tensor filter, int64_t points) {
  Emitter &emitter = filter.getEmitter();
  if (auto constant = filter.getValue().getDefiningOp<ConstantOp>())
    return transformConstant(emitter, constant.getValue(), points);
  int64_t taps = filter.getType().getDimSize(0);
  Winograd::Matrix alongOne = Winograd(points, taps).filter;
  HostTensor alongBoth(filter.element(), {points * points, taps * taps});
  for (int64_t point = 0; point < points * points; ++point)
    for (int64_t tap = 0; tap < taps * taps; ++tap)
      alongBoth.setReal(point * taps * taps + tap,
                        alongOne[point / points][tap / taps] * alongOne[point % points][tap % taps]);
  return matmul(emitter.constant(alongBoth), filter.reshape({taps * taps, filter.size(2) * filter.size(3)}))
      .reshape({points, points, filter.size(2), filter.size(3)});
}

/// Null for a constant filter that needs direct sums.
static Tensor findScales(Tensor filter) {
  Emitter &emitter = filter.getEmitter();
  ArrayRef<int64_t> shape = filter.getType().getShape();
  std::optional<HostTensor> weights = getKnownValue(filter.getValue(), filter.getType().getNumElements());
  if (!weights)
    return emitter.call("winograd_scales", filter, {{filter.element(), {shape[2]}}}).front();
  HostTensor scales(filter.element(), {shape[2]});
  bool suits = runtime::findChannelScales(
      {reinterpret_cast<const float *>(weights->getData()), static_cast<size_t>(weights->getCount())},
      shape[0] * shape[1], {reinterpret_cast<float *>(scales.getData()), static_cast<size_t>(shape[2])});
  return suits ? emitter.constant(scales) : Tensor();
}

static Tensor useWinograd(Operation *op, Emitter &emitter, SharedPackings &shared) {
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv || !hasWinogradForm(conv))
    return {};
  auto stayDirect = [&](StringRef reason) {
    noteMissed(conv, "not Winograd's convolution, since " + reason);
    return Tensor();
  };
  Tensor filter = emitter.wrap(conv.getFilter());
  if (*llvm::min_element(filter.getType().getShape().take_back(2)) < kFloatPanelWidth)
    return stayDirect("that needs 16 channels in and out");
  int64_t points = choosePoints(conv);
  if (points == 0)
    return stayDirect("its transforms would take about as long as it saves");
  Tensor scales = findScales(filter);
  if (!scales)
    return stayDirect(
        "it would round badly with this filter, which is masked, pruned or made of whole numbers");
  Value plain = shared.get(filter, 0, [&] { return repack(filter, 0, 1); });
  Value transformed = shared.get(filter, points, [&] { return repack(transform(filter, points), 0, 1); });
  SmallVector<Value> lows =
      conv.getLows().empty() ? emitter.materialize({0, 0}) : SmallVector<Value>(conv.getLows());
  return emitter.create<WinogradOp>(filter.element(), emitter.wrap(conv).shape(), conv.getInput(), plain,
                                    transformed, scales.getValue(), lows);
}

namespace {
struct WinogradPass : impl::WinogradPassBase<WinogradPass> {
  void runOnOperation() override {
    SharedPackings shared;
    rewriteOnCpu(getOperation(),
                 [&](Operation *op, Emitter &emitter) { return useWinograd(op, emitter, shared); });
  }
};
} // namespace

} // namespace sluice
