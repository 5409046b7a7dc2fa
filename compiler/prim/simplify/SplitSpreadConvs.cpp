#include "compiler/prim/builder/Rewriting.h"
#include "compiler/prim/simplify/Passes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_SPLITSPREADCONVSPASS
#include "compiler/prim/simplify/Passes.h.inc"

static constexpr int64_t kMostPhases = 16;

namespace {
/// One spatial axis, along which input `m` stands at `low + m * stride`. Output `i` is number `q` of the
/// phase `r`, where `i + shift = q * stride + r`. Every output of a phase meets inputs at the same taps.
struct SpreadAxis {
  SpreadAxis(Size low, int64_t stride, Size outputs)
      : low(low), stride(stride), shift(low.getKnown() ? 0 : floorMod(-low, stride)),
        length(ceilDiv(outputs + shift, stride)) {}

  int64_t getFirstTap(int64_t phase) const { return llvm::mod(low.getKnown().value_or(0) - phase, stride); }
  Size getPadding(int64_t phase) const { return floorDiv(low + shift - phase - getFirstTap(phase), stride); }

  Size low;
  int64_t stride;
  /// It makes the taps of a phase known where `low` is not.
  Size shift;
  Size length;
};
} // namespace

/// `shape` is that of the result.
static Tensor convolvePhase(ConvOp op, Tensor input, ArrayRef<SpreadAxis> axes, int64_t number,
                            ArrayRef<Size> shape) {
  Emitter &emitter = input.getEmitter();
  Tensor filter = emitter.wrap(op.getFilter());
  Shape lows(axes.size());
  for (int64_t index = std::ssize(axes); index-- > 0;) {
    const SpreadAxis &axis = axes[index];
    int64_t phase = std::exchange(number, number / axis.stride) % axis.stride;
    int64_t first = axis.getFirstTap(phase);
    int64_t taps = filter.size(index).getStatic();
    if (first >= taps)
      return input.scalar(0.0).broadcastTo(shape);
    filter = filter.slice(index, first, ceilDiv(taps - first, axis.stride), axis.stride);
    lows[index] = axis.getPadding(phase);
  }
  return emitter.create<ConvOp>(input.element(), shape, input.getValue(), filter.getValue(),
                                emitter.materialize(lows), op.getStrides(), op.getDilations(),
                                op.getGroups());
}

static bool spreadsOnlySpace(PadOp pad) {
  Extents before = getExtents(pad.getInput());
  Extents after = getExtents(pad);
  auto keeps = [&](size_t axis) {
    return before[axis] == after[axis] && pad.getStrides()[axis] == 1 &&
           getKnownInteger(pad.getLows()[axis]) == 0;
  };
  auto isSmall = [](int64_t stride) { return stride <= kMostPhases; };
  return getSplatReal(pad.getPadding()) == 0.0 && keeps(0) && keeps(before.size() - 1) &&
         llvm::all_of(pad.getStrides(), isSmall) && llvm::product_of(pad.getStrides()) > 1 &&
         isSmall(llvm::product_of(pad.getStrides()));
}

static Tensor splitIntoPhases(Operation *op, Emitter &emitter) {
  auto conv = dyn_cast<ConvOp>(op);
  auto pad = conv ? conv.getInput().getDefiningOp<PadOp>() : nullptr;
  if (!pad || !spreadsOnlySpace(pad) || !conv.getLows().empty() ||
      !conv.getFilter().getType().hasStaticShape() ||
      llvm::product_of(conv.getStrides()) * llvm::product_of(conv.getDilations()) != 1)
    return {};
  Shape result = emitter.wrap(conv).shape();
  int64_t spatial = std::ssize(result) - 2;
  SmallVector<SpreadAxis> axes;
  Shape phaseShape = result;
  Shape joinedShape = result;
  Shape starts(result.size(), 0);
  Axes interleaving = {0};
  for (int64_t index = 1; index <= spatial; ++index) {
    const SpreadAxis &axis =
        axes.emplace_back(emitter.sizes.wrap(pad.getLows()[index]), pad.getStrides()[index], result[index]);
    phaseShape[index] = axis.length;
    joinedShape[index] = axis.length * axis.stride;
    starts[index] = axis.shift;
    interleaving.append({index, spatial + index});
  }
  interleaving.push_back(2 * spatial + 1);

  SmallVector<Tensor> phases;
  for (int64_t number = 0; number < llvm::product_of(pad.getStrides()); ++number)
    phases.push_back(convolvePhase(conv, emitter.wrap(pad.getInput()), axes, number, phaseShape));
  Shape byPhase = phaseShape;
  for (const SpreadAxis &axis : axes)
    byPhase.insert(byPhase.end() - 1, axis.stride);
  return concat(phases, spatial + 1)
      .reshape(byPhase)
      .transpose(interleaving)
      .reshape(joinedShape)
      .slice(starts, result, Axes(result.size(), 1));
}

namespace {
struct SplitSpreadConvsPass : impl::SplitSpreadConvsPassBase<SplitSpreadConvsPass> {
  void runOnOperation() override { rewritePrimitives(getOperation(), splitIntoPhases); }
};
} // namespace

} // namespace sluice
