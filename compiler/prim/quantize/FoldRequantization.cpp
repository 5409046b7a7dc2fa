#include "compiler/prim/quantize/Dequantized.h"
#include "compiler/prim/quantize/Passes.h"
#include "dialects/prim/Codes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_FOLDREQUANTIZATIONPASS
#include "compiler/prim/quantize/Passes.h.inc"

static constexpr int kLongestRequantization = 32;
static constexpr int64_t kMostFoldedChannels = 1 << 16;

namespace {
/// What is rounded, as a clamped sum of tensors with a constant factor for each channel.
class Requantization {
public:
  Requantization(MapOp op, double least, double most);

  Tensor rebuild(Emitter &emitter) const;

private:
  Value takeClamps(Value tensor, double &factor);
  void addTerms(Value tensor, Channels factors, int depth);
  bool isFoldableReshape(Value tensor) const;
  std::optional<Channels> readFinite(Value tensor) const;
  bool keepsCodes() const;

  MapOp op;
  double least;
  double most;
  int64_t channels;
  SmallVector<std::pair<Value, Channels>> terms;
  Channels shifts;
};
} // namespace

static int64_t countChannels(RankedTensorType type) {
  int64_t last = type.getRank() > 0 ? type.getShape().back() : 1;
  return last > 0 && last <= kMostFoldedChannels ? last : 1;
}

Requantization::Requantization(MapOp op, double least, double most)
    : op(op), least(least), most(most), channels(countChannels(op.getType())), shifts(channels) {
  double factor = 1;
  Value inner = takeClamps(op.getInputs().front(), factor);
  addTerms(inner, Channels(channels, factor), 0);
}

bool Requantization::isFoldableReshape(Value tensor) const {
  auto reshape = tensor.getDefiningOp<ReshapeOp>();
  return reshape && tensor.hasOneUse() && hasExtents(reshape.getInput()) &&
         countChannels(reshape.getInput().getType()) == channels;
}

std::optional<Channels> Requantization::readFinite(Value tensor) const {
  std::optional<Channels> numbers = readChannels(tensor, channels);
  return numbers && llvm::all_of(*numbers, [](double number) { return std::isfinite(number); })
             ? numbers
             : std::nullopt;
}

/// An activation such as ReLU only narrows the range of the codes.
Value Requantization::takeClamps(Value tensor, double &factor) {
  double shift = 0;
  while (tensor.hasOneUse()) {
    auto step = tensor.getDefiningOp<MapOp>();
    double number =
        step && step.getInputs().size() == 2 ? getSplatReal(step.getInputs()[1]).value_or(NAN) : NAN;
    auto is = [&](Function function) { return std::isfinite(number) && step.getFunction() == function; };
    if (is(Function::Add))
      shift += factor * number;
    else if ((is(Function::Mul) || is(Function::Div)) && number > 0)
      factor *= is(Function::Mul) ? number : 1 / number;
    else if (is(Function::Max) || is(Function::Min))
      (is(Function::Max) ? least : most) = std::clamp(factor * number + shift, least, most);
    else if (!isFoldableReshape(tensor))
      break;
    tensor = tensor.getDefiningOp()->getOperand(0);
  }
  shifts.assign(channels, shift);
  return tensor;
}

static Channels multiplyChannels(Channels first, const Channels &second) {
  std::ranges::transform(first, second, first.begin(), std::multiplies());
  return first;
}

void Requantization::addTerms(Value tensor, Channels factors, int depth) {
  auto addShifts = [&](const Channels &numbers) {
    std::ranges::transform(shifts, multiplyChannels(factors, numbers), shifts.begin(), std::plus());
  };
  if (std::optional<Channels> numbers = readFinite(tensor))
    return addShifts(*numbers);
  if (isFoldableReshape(tensor))
    return addTerms(tensor.getDefiningOp()->getOperand(0), factors, depth);
  auto step = tensor.getDefiningOp<MapOp>();
  auto is = [&](Function function) {
    return step && step.getFunction() == function && (tensor.hasOneUse() || decodes(step)) &&
           depth < kLongestRequantization;
  };
  auto negate = [&](const Channels &numbers) { return multiplyChannels(numbers, Channels(channels, -1)); };
  if (is(Function::Add) || is(Function::Sub)) {
    addTerms(step.getInputs()[0], factors, depth + 1);
    return addTerms(step.getInputs()[1], is(Function::Sub) ? negate(factors) : factors, depth + 1);
  }
  std::optional<Channels> scales =
      is(Function::Mul) || is(Function::Dequantize) ? readFinite(step.getInputs()[1]) : std::nullopt;
  if (scales && is(Function::Mul))
    return addTerms(step.getInputs()[0], multiplyChannels(factors, *scales), depth + 1);
  if (std::optional<Channels> zeros = scales ? readFinite(step.getInputs()[2]) : std::nullopt;
      zeros && scales) {
    factors = multiplyChannels(factors, *scales);
    addShifts(negate(*zeros));
    tensor = step.getInputs()[0];
  }
  terms.emplace_back(tensor, factors);
}

/// The codes only pass through reals that stand for them.
bool Requantization::keepsCodes() const {
  static constexpr double kSlack = 1e-6;
  Type element = getTensorType(op->getResult(0)).getElementType();
  double count = std::ldexp(1.0, static_cast<int>(element.getIntOrFloatBitWidth()));
  auto isNear = [](const Channels &numbers, double wanted, double slack) {
    return llvm::all_of(numbers, [&](double number) { return std::abs(number - wanted) < slack; });
  };
  return terms.size() == 1 && getTensorType(terms.front().first).getElementType() == element &&
         most - least > count - 1.5 && isNear(terms.front().second, 1, kSlack) &&
         isNear(shifts, 0, kSlack * count);
}

Tensor Requantization::rebuild(Emitter &emitter) const {
  Tensor old = emitter.wrap(op->getResult(0));
  if (terms.empty())
    return {};
  if (keepsCodes())
    return emitter.wrap(terms.front().first).reshape(old.shape());
  Tensor sum;
  auto spread = [&](const Channels &numbers, Tensor beside) {
    return llvm::all_equal(numbers) ? beside.scalar(numbers.front()) : makeChannels(numbers, beside);
  };
  for (const auto &[tensor, factors] : terms) {
    Tensor term = emitter.wrap(tensor).reshape(old.shape()).to(emitter.builder.getF32Type());
    term = factors == Channels(channels, 1) ? term : term * spread(factors, term);
    sum = sum ? sum + term : term;
  }
  return saturate(shifts == Channels(channels) ? sum : sum + spread(shifts, sum), least, most, old.element());
}

static Tensor foldRequantization(Operation *op, Emitter &emitter) {
  MapOp rounding = findMap(op->getResult(0), Function::Saturate);
  std::optional<double> least = rounding ? getSplatReal(rounding.getInputs()[1]) : std::nullopt;
  std::optional<double> most = rounding ? getSplatReal(rounding.getInputs()[2]) : std::nullopt;
  return least && most && *least <= *most ? Requantization(rounding, *least, *most).rebuild(emitter)
                                          : Tensor();
}

namespace {
struct FoldRequantizationPass : impl::FoldRequantizationPassBase<FoldRequantizationPass> {
  void runOnOperation() override { rewritePrimitives(getOperation(), foldRequantization); }
};
} // namespace

} // namespace sluice
