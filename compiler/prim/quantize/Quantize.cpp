#include "compiler/prim/builder/Cleanup.h"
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

namespace {
struct QuantizePass : impl::QuantizePassBase<QuantizePass> {
  using QuantizePassBase::QuantizePassBase;

  void runOnOperation() override;

private:
  FailureOr<SmallVector<Layer>> chooseLayers();
  void quantize(const Layer &layer, std::optional<Range> range, bool isShadow);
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
        << "--quantize changes nothing, since the model has no large constant weights of float32";
  return chosen;
}

/// A shadow changes no other op's input.
void QuantizePass::quantize(const Layer &layer, std::optional<Range> range, bool isShadow) {
  Emitter emitter(layer.op);
  auto format = llvm::StringSwitch<WeightFormat>(scheme)
                    .Case("float16", WeightFormat::Float16)
                    .Case("weights4", isa<ConvOp>(layer.op) ? WeightFormat::Int8 : WeightFormat::Int4)
                    .Default(WeightFormat::Int8);
  Tensor weights =
      quantizeWeights(emitter.wrap(layer.getWeights().get()), format, /*sumsRows=*/!layer.isLookup());
  if (!weights)
    return;
  layer.getWeights().set(weights.getValue());
  OpOperand &input = layer.op->getOpOperand(0);
  if (scheme == "int8" && isa<MatMulOp>(layer.op) && weights.rank() == 2)
    input.set(roundRows(emitter.wrap(input.get())).getValue());
  else if (range)
    roundEarly(input, *range, /*forAll=*/!isShadow);
}

std::pair<Value, Value> QuantizePass::addProbe(const Layer &layer, std::optional<Range> range) {
  Emitter emitter(layer.op->getBlock(), std::next(layer.op->getIterator()), layer.op->getLoc());
  if (probe == "ranges") {
    Tensor input = emitter.wrap(layer.op->getOperand(0));
    return {input.reduceAll(Function::Min).getValue(), input.reduceAll(Function::Max).getValue()};
  }
  Operation *shadow = emitter.builder.clone(*layer.op);
  quantize({shadow}, range, /*isShadow=*/true);
  Tensor exact = emitter.wrap(layer.op->getResult(0));
  Tensor error = emitter.wrap(shadow->getResult(0)) - exact;
  return {(error * error).reduceAll(Function::Add).getValue(),
          (exact * exact).reduceAll(Function::Add).getValue()};
}

void QuantizePass::runOnOperation() {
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
