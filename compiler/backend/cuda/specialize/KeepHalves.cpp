#include "compiler/backend/Specializing.h"
#include "compiler/backend/cuda/Epilogue.h"
#include "compiler/backend/cuda/Passes.h"
#include "compiler/backend/cuda/specialize/Routines.h"
#include "dialects/common/Processes.h"
#include "dialects/prim/Algorithms.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_KEEPHALVESPASS
#include "compiler/backend/cuda/Passes.h.inc"

/// Smaller results gain nothing, and the host may take them over.
static constexpr int64_t kLeastHalfResults = 16;
/// Weights that are scaled by no more than this, up or down, keep their range and their bits in float16.
static constexpr double kMostWeightScaling = 256;
static constexpr double kLargestFloat16 = 65504;

static Type getElementOf(Value tensor) { return getTensorType(tensor).getElementType(); }

/// The operands whose elements `op` only moves.
static OperandRange getRearranged(Operation *op) {
  if (auto concat = dyn_cast<ConcatOp>(op))
    return concat.getInputs();
  return op->getOperands().take_front(isa<PadOp>(op) ? 2 : static_cast<size_t>(isa<View>(op)));
}

static bool holdsHalves(Value tensor, Type half) {
  Operation *op = tensor.getDefiningOp();
  if (getElementOf(tensor) == half || !op)
    return getElementOf(tensor) == half;
  if (auto constant = dyn_cast<ConstantOp>(op))
    return getElementOf(tensor).isF32() && isExactIn(half, constant);
  OperandRange sources = widensHalves(op) ? op->getOperands().take_front() : getRearranged(op);
  return !sources.empty() && llvm::all_of(sources, [&](Value source) { return holdsHalves(source, half); });
}

static Tensor cloneWith(Operation *op, ArrayRef<Tensor> operands, Type element, Emitter &emitter) {
  Operation *copy = emitter.builder.clone(*op);
  copy->setOperands(0, operands.size(), getValues(operands));
  copy->getResult(0).setType(getTensorType(op->getResult(0)).clone(element));
  return emitter.fold(copy);
}

/// Whether each user rounds `tensor` or adds it to something, as a residual connection does.
static bool isOnlyRoundedOrAdded(Value tensor) {
  return llvm::all_of(tensor.getUsers(), [](Operation *user) {
    auto map = dyn_cast<MapOp>(user);
    return isa<MatMulOp, ConvOp>(user) || roundsToHalves(user) ||
           (map && map.getFunction() == Function::Add) ||
           (isa<View>(user) && isOnlyRoundedOrAdded(user->getResult(0)));
  });
}

/// An activation that could be stored in 16 bits alone is, and its other users widen it.
static Tensor roundOnce(Value tensor, Type half, Emitter &emitter) {
  Operation *source = tensor.getDefiningOp<MapOp>();
  if (!source || isKeptOnHost(source) || getElementOf(tensor) == half || !isOnlyRoundedOrAdded(tensor))
    return emitter.wrap(tensor).to(half);
  OpBuilder builder(source->getNextNode());
  auto convert = [&](Value from, Type element) {
    return MapOp::create(builder, source->getLoc(), getTensorType(tensor).clone(element), Function::Convert,
                         from, getDynamicSizes(tensor));
  };
  MapOp rounded = convert(tensor, half);
  tensor.replaceAllUsesExcept(convert(rounded, getElementOf(tensor)), rounded);
  return emitter.wrap(rounded);
}

/// Rounds before the elements are moved, so that the kernel which computes them can do it.
static Tensor toHalves(Value tensor, Type half, Emitter &emitter) {
  Operation *op = tensor.getDefiningOp();
  if (widensHalves(op) && getElementOf(op->getOperand(0)) == half)
    return emitter.wrap(op->getOperand(0));
  if (!op || getElementOf(tensor) == half || getRearranged(op).empty() || isKeptOnHost(op))
    return roundOnce(tensor, half, emitter);
  auto sources =
      llvm::map_to_vector(getRearranged(op), [&](Value source) { return toHalves(source, half, emitter); });
  return cloneWith(op, sources, half, emitter);
}

namespace {
/// What follows a contraction and can become `relu(sums * scale + shift + bias + addend)`.
struct LinearTail {
  Value end;
  ChannelAffine constants;
  Value bias;
  Value addend;
  bool hasRelu = false;
};

class Narrower {
public:
  /// `isAsked` tells `--precision` from a model that rounds by itself.
  Narrower(Operation *contraction, Type half, bool isAsked)
      : contraction(contraction), half(half), isAsked(isAsked),
        channels(getTensorType(contraction->getResult(0)).getShape().back()) {}

  void run();

private:
  bool isStoredInHalves(Value tensor) const;
  bool appendConstants(LinearTail &tail, MapOp map, unsigned position) const;
  bool append(LinearTail &tail, OpOperand &use) const;
  LinearTail findTail() const;

  Operation *contraction;
  Type half;
  bool isAsked;
  int64_t channels;
};
} // namespace

/// State, such as a variable or a loop's sum, keeps its bits even if a product reads it too.
bool Narrower::isStoredInHalves(Value tensor) const {
  tensor = skipReshapes(tensor);
  if (tensor.getDefiningOp<View>() || tensor.getDefiningOp<ConstantOp>())
    return false;
  auto rounds = [&](Operation *user) {
    return roundsToHalves(user) && getElementOf(user->getResult(0)) == half;
  };
  auto argument = dyn_cast<BlockArgument>(tensor);
  bool isState = argument ? !isa<func::FuncOp>(argument.getOwner()->getParentOp())
                          : tensor.getDefiningOp<LoadOp>() != nullptr;
  return holdsHalves(tensor, half) || (isAsked && !isState && llvm::any_of(tensor.getUsers(), rounds));
}

static double findLargest(const Channels &numbers) {
  return std::abs(*llvm::max_element(numbers, [](double a, double b) { return std::abs(a) < std::abs(b); }));
}

bool Narrower::appendConstants(LinearTail &tail, MapOp map, unsigned position) const {
  ChannelAffine longer = tail.constants;
  if (!longer.append(map, position))
    return false;
  double scaling = findLargest(longer.scale);
  bool canScale = contraction->getOperand(1).getDefiningOp<ConstantOp>() && !tail.bias && !tail.addend &&
                  scaling <= kMostWeightScaling && scaling >= 1 / kMostWeightScaling;
  if ((longer.scale != tail.constants.scale && !canScale) || findLargest(longer.shift) > kLargestFloat16)
    return false;
  tail.constants = longer;
  return true;
}

bool Narrower::append(LinearTail &tail, OpOperand &use) const {
  Operation *op = use.getOwner();
  if (op->getBlock() != contraction->getBlock() || isKeptOnHost(op))
    return false;
  if (widensHalves(op) || (roundsToHalves(op) && getElementOf(op->getResult(0)) == half))
    return true;
  if (isa<ReshapeOp>(op))
    return endsInChannels(op->getResult(0), channels);
  auto map = dyn_cast<MapOp>(op);
  if (!map || map.getInputs().size() != 2 || tail.hasRelu)
    return false;
  if (cuda::isMaximumWithZero(map))
    return tail.hasRelu = true;
  if (appendConstants(tail, map, use.getOperandNumber()))
    return true;
  Value other = map.getInputs()[1 - use.getOperandNumber()];
  Value vector = cuda::findChannelVector(other, channels);
  Value &place = vector ? tail.bias : tail.addend;
  bool canRound = vector ? isAsked || holdsHalves(vector, half) : isStoredInHalves(other);
  if (map.getFunction() != Function::Add || place || !canRound)
    return false;
  place = vector ? vector : other;
  return true;
}

/// A model that rounds by itself gets no new rounding, so its tail ends where it has one.
LinearTail Narrower::findTail() const {
  Value result = contraction->getResult(0);
  LinearTail tail{result, ChannelAffine(std::max<int64_t>(channels, 0))};
  LinearTail best = tail;
  // What follows a product of activations, such as the mask of attention, may need float32's range.
  bool isBatched = isa<MatMulOp>(contraction) && getTensorType(result).getRank() > 2;
  while (channels > 0 && !isBatched && tail.end.hasOneUse() && append(tail, *tail.end.use_begin())) {
    tail.end = tail.end.user_begin()->getResult(0);
    if (isAsked || getElementOf(tail.end) == half)
      best = tail;
  }
  return best;
}

/// It stays a vector even if all its numbers are equal, since a library reads it from memory.
static Tensor makeBias(const Channels &numbers, Type half, Emitter &emitter) {
  HostTensor bias(half, std::ssize(numbers));
  for (auto [channel, number] : llvm::enumerate(numbers))
    bias.setReal(channel, number);
  return emitter.wrap(ConstantOp::create(emitter.builder, emitter.location, bias.toConstant("bias")));
}

void Narrower::run() {
  LinearTail tail = findTail();
  Operation *last = tail.end.getDefiningOp();
  Emitter emitter(last);
  emitter.location = contraction->getLoc();
  Tensor input = toHalves(contraction->getOperand(0), half, emitter);
  Tensor weights = emitter.wrap(contraction->getOperand(1));
  if (tail.constants.scales)
    weights = weights * makeChannels(tail.constants.scale, weights);
  Tensor result = cloneWith(contraction, {input, toHalves(weights.getValue(), half, emitter)}, half, emitter);

  emitter.location = last->getLoc();
  if (tail.addend)
    result = result + toHalves(tail.addend, half, emitter).reshape(result.shape());
  if (tail.bias)
    result = result + toHalves(tail.bias, half, emitter).reshape({channels});
  // cuDNN's precompiled engines always take a bias.
  bool needsBias = isa<ConvOp>(contraction) && !tail.bias && (tail.addend || tail.hasRelu);
  if (tail.constants.shifts || needsBias)
    result = result + makeBias(tail.constants.shift, half, emitter);
  if (tail.hasRelu)
    result = max(result, 0);
  Tensor before = emitter.wrap(tail.end);
  tail.end.replaceAllUsesWith(result.to(before.element()).reshape(before.shape()).castTo(before.getType()));
}

static bool wantsHalves(Operation *op) {
  if (!isa<MatMulOp, ConvOp>(op) || isKeptOnHost(op) || !cuda::fillsTiles(op))
    return false;
  ContractionTypes types = cast<Contraction>(op).getTypes();
  RankedTensorType result = getTensorType(op->getResult(0));
  if (!types.left.isF32() || !types.right.isF32() ||
      (result.hasStaticShape() && result.getNumElements() < kLeastHalfResults))
    return false;
  if (auto conv = dyn_cast<ConvOp>(op))
    return cuda::suitsCudnn(conv);
  // One query against a cache is a plain sum, which reads the cache where it lies.
  return !isNarrow(cast<MatMulOp>(op)) &&
         (result.getRank() == 2 || result.getShape().drop_back().back() != 1);
}

/// The type that all users round `tensor` to, if there is one.
static Type findRounding(Value tensor) {
  Type common;
  for (Operation *user : tensor.getUsers()) {
    Type own = roundsToHalves(user) ? getElementOf(user->getResult(0)) : Type();
    if (isa<View>(user))
      own = findRounding(user->getResult(0));
    if (!own || (common && own != common))
      return {};
    common = own;
  }
  return common;
}

static Type getAskedHalf(Precision precision, Builder builder) {
  if (precision == Precision::Bf16)
    return builder.getBF16Type();
  return precision == Precision::Float16 ? builder.getF16Type() : Type();
}

namespace {
struct KeepHalvesPass : impl::KeepHalvesPassBase<KeepHalvesPass> {
  void runOnOperation() override {
    TargetAttr target = getTarget(getOperation());
    if (!target.getLibraries())
      return;
    Type asked = getAskedHalf(target.getPrecision(), Builder(&getContext()));
    SmallVector<Operation *> contractions;
    getOperation().walk([&](Operation *op) {
      if (wantsHalves(op))
        contractions.push_back(op);
    });
    for (Operation *op : contractions) {
      Type own = findRounding(op->getResult(0));
      if (own && holdsHalves(op->getOperand(0), own) && holdsHalves(op->getOperand(1), own))
        Narrower(op, own, /*isAsked=*/false).run();
      else if (asked)
        Narrower(op, asked, /*isAsked=*/true).run();
    }
    rewriteOnGpu(getOperation(), [&](Operation *op, Emitter &emitter) {
      if (!asked || !isa<ConcatOp, PadOp>(op) || !getElementOf(op->getResult(0)).isF32() ||
          !holdsHalves(op->getResult(0), asked))
        return Tensor();
      return toHalves(op->getResult(0), asked, emitter).to(emitter.builder.getF32Type());
    });
  }
};
} // namespace

} // namespace sluice
