#include "compiler/prim/builder/Cleanup.h"
#include "compiler/prim/quantize/Balance.h"
#include "compiler/prim/quantize/Dequantized.h"
#include "compiler/prim/quantize/Layers.h"
#include "compiler/prim/quantize/Passes.h"
#include "compiler/prim/quantize/Weights.h"
#include "dialects/prim/Codes.h"
#include "dialects/prim/Sizes.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/GlobPattern.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_QUANTIZEPASS
#include "compiler/prim/quantize/Passes.h.inc"

namespace {
struct Range {
  double least;
  double most;
};
} // namespace

static Tensor roundWithin(Tensor x, Range range) {
  return roundToBytes(x, x.scalar(std::min(range.least, 0.0)), x.scalar(std::max(range.most, 0.0)));
}

static bool isReturned(Value tensor) {
  return llvm::any_of(tensor.getUsers(), llvm::IsaPred<func::ReturnOp>);
}

/// The rounding goes before the ops that only move the tensor, where it can join the kernel that computes it.
/// If `forAll`, the tensor's other users get it too, so that it need not be kept as floats as well.
static void roundEarly(OpOperand &use, Range range, bool forAll) {
  Value tensor = use.get();
  Operation *source = tensor.getDefiningOp();
  if (getSplatSource(tensor) || (forAll && findMap(tensor, Function::Dequantize)))
    return;
  OperandRange moved = source ? getMovedOperands(source) : use.getOwner()->getOperands().take_front(0);
  bool isShared = !tensor.hasOneUse() && (!forAll || isReturned(tensor));
  auto isWhole = [](Value operand) { return hasExtents(operand); };
  if (!moved.empty() && !isShared && llvm::all_of(moved, isWhole)) {
    for (OpOperand &inner : source->getOpOperands().take_front(moved.size()))
      roundEarly(inner, range, /*forAll=*/forAll && isa<ReshapeOp>(source));
    return;
  }
  SmallVector<OpOperand *> uses = {&use};
  if (!isShared)
    uses = llvm::to_vector(llvm::make_pointer_range(tensor.getUses()));
  Emitter emitter(tensor.getParentBlock(),
                  source ? std::next(source->getIterator()) : tensor.getParentBlock()->begin(),
                  use.getOwner()->getLoc());
  Value rounded = roundWithin(emitter.wrap(tensor), range).getValue();
  for (OpOperand *each : uses)
    if (!isa<DimOp>(each->getOwner()))
      each->set(rounded);
}

/// Weights of 16 bits become plain constants again, and so do their views, so that they can get fewer.
static Tensor widenHalves(Operation *op, Emitter &emitter) {
  if (isa<ReshapeOp, TransposeOp>(op) && op->getOperand(0).getDefiningOp<ConstantOp>()) {
    Tensor widened = emitter.wrap(op->getOperand(0));
    return repeatWith(op, widened, widened.element());
  }
  std::optional<Dequantized> weights = Dequantized::find(op->getResult(0), emitter);
  if (!weights || !weights->codes.isReal() || !weights->hasZerosOf(0) ||
      getSplatReal(weights->scales.getValue()) != 1.0)
    return {};
  return weights->codes.to(emitter.builder.getF32Type());
}

namespace {
struct QuantizePass : impl::QuantizePassBase<QuantizePass> {
  using QuantizePassBase::QuantizePassBase;

  void runOnOperation() override;

private:
  FailureOr<SmallVector<Layer>> chooseLayers();
  Value quantize(const Layer &layer, std::optional<Range> range, bool isShadow);
  std::pair<Value, Value> addProbe(const Layer &layer, std::optional<Range> range);
};
} // namespace

FailureOr<SmallVector<Layer>> QuantizePass::chooseLayers() {
  SmallVector<Layer> all = findLayers(getOperation(), /*withSmallConvolutions=*/scheme == "int8");
  SmallVector<Layer> chosen = all;
  Location location = getOperation().getLoc();
  for (const std::string &text : keepFloat) {
    llvm::Expected<llvm::GlobPattern> pattern = llvm::GlobPattern::create(text);
    if (!pattern)
      return emitError(location) << "--keep-float '" << text << "': " << toString(pattern.takeError());
    auto matches = [&](const Layer &layer) {
      return pattern->match(layer.getName()) || pattern->match(layer.getName().rsplit('/').first);
    };
    if (llvm::none_of(all, matches))
      return emitError(location) << "--keep-float '" << text << "' matches no layer that would be quantised"
                                 << (all.empty() ? "" : "; one is '" + all.front().getName() + "'");
    llvm::erase_if(chosen, matches);
  }
  if (all.empty() && probe.empty())
    emitRemark(location)
        << "--quantize changes nothing, since the model has no large constant weights of floats";
  return chosen;
}

/// Gives `layer` the balanced weights, and returns what makes up for that.
static Value applyBalance(const Layer &layer, const Balance &balance, Emitter &emitter) {
  Value result = layer.op->getResult(0);
  SmallVector<OpOperand *> uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  Emitter after(layer.op->getBlock(), std::next(layer.op->getIterator()), layer.op->getLoc());
  Tensor means = after.wrap(balance.means.getValue());
  Tensor restored = after.wrap(result);
  if (auto lookup = dyn_cast<GatherOp>(layer.op)) {
    // An index out of range still gives zeros.
    Tensor isFound = means.scalar(1.0)
                         .broadcastTo({balance.balanced.size(0), 1})
                         .gather(after.wrap(lookup.getIndices()), 0);
    restored = restored * after.wrap(balance.spreads.getValue()) + isFound * means;
  } else {
    Value input = layer.op->getOperand(0);
    layer.op->setOperand(0, (emitter.wrap(input) * balance.spreads).getValue());
    restored = restored + sumRows(after.wrap(input) * means);
  }
  for (OpOperand *use : uses)
    use->set(restored.getValue());
  return restored.getValue();
}

/// A table that a product reads too gets that product's layout, so that it is stored once.
static Tensor quantizeTable(Tensor table, WeightFormat format, bool isTied) {
  if (format != WeightFormat::Int4 || !isTied)
    return quantizeWeights(table, format, /*sumsRows=*/false);
  Tensor byColumns = quantizeWeights(table.swapAxes(0, 1), format, /*sumsRows=*/true);
  return byColumns ? byColumns.swapAxes(0, 1) : Tensor();
}

/// Returns the layer's new result. A shadow changes no other op's input.
Value QuantizePass::quantize(const Layer &layer, std::optional<Range> range, bool isShadow) {
  Emitter emitter(layer.op);
  auto format = llvm::StringSwitch<WeightFormat>(scheme)
                    .Case("float16", WeightFormat::Float16)
                    .Case("weights4", isa<ConvOp>(layer.op) ? WeightFormat::Int8 : WeightFormat::Int4)
                    .Default(WeightFormat::Int8);
  Tensor exact = emitter.wrap(layer.getWeights().get());
  std::optional<Balance> balance =
      format == WeightFormat::Float16 ? std::nullopt : Balance::find(exact, layer.isLookup() ? 1 : 0);
  if (balance)
    exact = balance->balanced;
  Tensor weights = layer.isLookup() ? quantizeTable(exact, format, layer.isTied)
                                    : quantizeWeights(exact, format, /*sumsRows=*/true);
  Value result = layer.op->getResult(0);
  if (!weights)
    return result;
  layer.getWeights().set(weights.getValue());
  if (balance)
    result = applyBalance(layer, *balance, emitter);
  OpOperand &input = layer.op->getOpOperand(0);
  if (scheme == "int8" && isa<MatMulOp>(layer.op) && weights.rank() == 2)
    input.set(roundRows(emitter.wrap(input.get())).getValue());
  else if (range)
    roundEarly(input, *range, /*forAll=*/!isShadow);
  return result;
}

std::pair<Value, Value> QuantizePass::addProbe(const Layer &layer, std::optional<Range> range) {
  Emitter emitter(layer.op->getBlock(), std::next(layer.op->getIterator()), layer.op->getLoc());
  if (probe == "ranges") {
    Tensor input = emitter.wrap(layer.op->getOperand(0));
    return {input.reduceAll(Function::Min).getValue(), input.reduceAll(Function::Max).getValue()};
  }
  Value shadow = quantize({emitter.builder.clone(*layer.op), layer.isTied}, range, /*isShadow=*/true);
  Tensor exact = emitter.wrap(layer.op->getResult(0));
  Tensor error = emitter.wrap(shadow) - exact;
  return {(error * error).reduceAll(Function::Add).getValue(),
          (exact * exact).reduceAll(Function::Add).getValue()};
}

void QuantizePass::runOnOperation() {
  if (scheme != "float16")
    for (auto function : getOperation().getOps<func::FuncOp>())
      rewritePrimitives(function, widenHalves);
  FailureOr<SmallVector<Layer>> layers = chooseLayers();
  if (failed(layers))
    return signalPassFailure();
  func::FuncOp entry = findCalibratedEntry(getOperation());
  ArrayRef<double> rest = ranges;
  SmallVector<std::pair<Value, Value>> probes;
  SmallVector<StringRef> probed;
  for (const Layer &layer : *layers) {
    bool hasRange = isa<ConvOp>(layer.op) && layer.isPlainPartOf(entry);
    std::optional<Range> range;
    if (hasRange && rest.size() >= 2)
      range = {rest.consume_front(), rest.consume_front()};
    if (probe.empty()) {
      quantize(layer, range, /*isShadow=*/false);
    } else if (probe == "ranges" ? hasRange : layer.isPlainPartOf(entry)) {
      probes.push_back(addProbe(layer, range));
      probed.push_back(layer.getName());
    }
  }
  if (!probe.empty() && entry) {
    addProbeOutput(entry, probes);
    getOperation()->setAttr(kProbedLayersAttribute, Builder(&getContext()).getStrArrayAttr(probed));
  }
  for (auto function : getOperation().getOps<func::FuncOp>())
    eraseDeadOps(function.front());
}

} // namespace sluice
