#include "compiler/prim/quantize/Dequantized.h"
#include "compiler/prim/quantize/Passes.h"
#include "dialects/prim/Codes.h"
#include "dialects/prim/Sizes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice {

#define GEN_PASS_DEF_MULTIPLYCODESPASS
#include "compiler/prim/quantize/Passes.h.inc"

/// What turns a signed code into an unsigned one.
static constexpr int kSignOffset = 128;
/// So many products cannot overflow a sum.
static constexpr int64_t kMostCodeDepth = INT32_MAX / (UINT8_MAX * UINT8_MAX);
static constexpr int kLongestMove = 64;

static Tensor dropSign(Tensor codes) {
  Type byte = codes.getEmitter().builder.getIntegerType(8, /*isSigned=*/false);
  return map(Function::Xor, {codes.to(byte), kSignOffset});
}

namespace {
/// Instructions multiply unsigned codes by signed weights. So activations are made unsigned where they are
/// rounded.
class UnsignedCodes {
public:
  /// Null unless the signed codes are moved results of `saturate`, or constants among such.
  Value find(Value codes, int depth = 0);

private:
  DenseMap<Value, Value> twins;
};
} // namespace

Value UnsignedCodes::find(Value codes, int depth) {
  Operation *op = codes.getDefiningOp();
  if (!op || depth > kLongestMove)
    return nullptr;
  if (auto known = twins.find(codes); known != twins.end())
    return known->second;
  Emitter emitter(op->getBlock(), std::next(op->getIterator()), op->getLoc());
  Type byte = emitter.builder.getIntegerType(8, /*isSigned=*/false);
  Tensors operands;
  if (findMap(codes, Function::Saturate)) {
    for (Value operand : getTensorOperands(op))
      operands.push_back(emitter.wrap(operand) + kSignOffset);
  } else {
    for (Value operand : getMovedOperands(op)) {
      Value twin =
          getSplatSource(operand) ? dropSign(emitter.wrap(operand)).getValue() : find(operand, depth + 1);
      if (!twin)
        return twins[codes] = nullptr;
      operands.push_back(emitter.wrap(twin));
    }
  }
  return twins[codes] = operands.empty() ? nullptr : repeatWith(op, operands, byte).getValue();
}

/// For each channel, the sum of its weights less their zero point, negated.
static Channels sumWeights(const HostTensor &codes, const Channels &zeros) {
  Channels sums(zeros.size());
  bool isUnsigned = codes.getElement().isUnsignedInteger();
  const char *next = codes.getData();
  for (int64_t row = 0; row < codes.getCount() / std::ssize(zeros); ++row)
    for (size_t channel = 0; channel < sums.size(); ++channel, ++next)
      sums[channel] += zeros[channel] - (isUnsigned ? static_cast<uint8_t>(*next)
                                                    : static_cast<int>(static_cast<int8_t>(*next)));
  return sums;
}

/// The sums of products of the input's codes and of the weights less their zero points, as floats. `op` has
/// taken the padding that it needs.
static Tensor sumProducts(Operation *op, Tensor input, Dequantized weights) {
  Builder &builder = input.getEmitter().builder;
  auto multiply = [&](Tensor right) { return repeatWith(op, {input, right}, builder.getI32Type()); };
  if (weights.codes.element().isUnsignedInteger())
    weights = {(weights.codes - kSignOffset).to(builder.getI8Type()), weights.scales,
               weights.zeros - kSignOffset};
  if (weights.hasZerosOf(0))
    return multiply(weights.codes).to(builder.getF32Type());
  if (auto conv = dyn_cast<ConvOp>(op); conv && conv.getGroups() > 1) {
    Type wide = builder.getI16Type();
    return multiply(weights.codes.to(wide) - weights.zeros.to(wide)).to(builder.getF32Type());
  }
  // The zero points count once for each input.
  Shape column = weights.codes.shape();
  column.back() = 1;
  Tensor inputSums = multiply(weights.codes.scalar(1.0).broadcastTo(column));
  SmallVector<int64_t> sizes(inputSums.getType().getShape());
  sizes.back() = 1;
  inputSums.getValue().setType(inputSums.getType().clone(sizes));
  Tensor zeros = weights.zeros.reshape(weights.zeros.count()).to(builder.getI32Type());
  return (multiply(weights.codes) - inputSums * zeros).to(builder.getF32Type());
}

/// Null unless the zero points, which may be known only at run time, are codes themselves.
static Tensor findZeroCodes(const Dequantized &input) {
  MapOp widening = findMap(skipReshapes(input.zeros.getValue()), Function::Convert);
  Tensor codes = widening ? input.codes.getEmitter().wrap(widening.getInputs().front()) : Tensor();
  return codes && codes.element().isUnsignedInteger(8) && input.codes.element() == codes.element()
             ? codes.reshape(input.zeros.shape())
             : Tensor();
}

/// The scale and the zero point may vary by the row of a product, or by the image of a convolution.
static bool suitsContraction(const Dequantized &input, Operation *op) {
  auto variesByFirstAxis = [](Tensor parameter) { return parameter.count() == parameter.size(0); };
  if (!input.codes.element().isInteger(8) || isDecodedConstant(op->getOperand(0)) ||
      !variesByFirstAxis(input.scales) || !variesByFirstAxis(input.zeros))
    return false;
  return isa<ConvOp>(op) ? input.findZeroCode() || findZeroCodes(input) : input.codes.rank() == 2;
}

/// The padding stands for zero. Bytes wrap around, so it may be added afterwards.
static Tensor padCodes(ConvOp conv, const Dequantized &input) {
  if (std::optional<double> zero = input.findZeroCode())
    return takePadding(conv, input.codes, *zero);
  Tensor zeros = findZeroCodes(input);
  return takePadding(conv, input.codes - zeros) + zeros;
}

static Tensor multiplyCodes(Operation *op, Emitter &emitter) {
  if (!isa<MatMulOp, ConvOp>(op))
    return {};
  std::optional<Dequantized> input = Dequantized::find(op->getOperand(0), emitter);
  std::optional<Dequantized> weights = input ? Dequantized::findWeights(op, emitter) : std::nullopt;
  if (!input || !weights || !weights->codes.element().isInteger(8) || !suitsContraction(*input, op))
    return {};
  HostTensor codes =
      HostTensor::fromConstant(weights->codes.getValue().getDefiningOp<ConstantOp>().getValue());
  int64_t channels = codes.getShape().back();
  std::optional<Channels> zeros = readChannels(weights->zeros.getValue(), channels);
  auto isCode = [&](double zero) {
    double least = codes.getElement().isUnsignedInteger() ? 0 : INT8_MIN;
    return zero == std::floor(zero) && zero >= least && zero <= least + UINT8_MAX;
  };
  if (!zeros || !llvm::all_of(*zeros, isCode) || codes.getCount() / channels > kMostCodeDepth)
    return {};

  if (!input->codes.element().isUnsignedInteger())
    input = {dropSign(input->codes), input->scales, input->zeros + kSignOffset};
  if (auto conv = dyn_cast<ConvOp>(op); conv && !conv.getLows().empty() && !input->hasZerosOf(0))
    input->codes = padCodes(conv, *input);
  Tensor sums = sumProducts(op, input->codes, *weights);
  if (!input->hasZerosOf(0))
    sums = sums + input->zeros * makeChannels(sumWeights(codes, *zeros), sums);
  return input->scales.count() == 1 ? sums * (input->scales * weights->getChannelScales())
                                    : sums * input->scales * weights->getChannelScales();
}

namespace {
struct MultiplyCodesPass : impl::MultiplyCodesPassBase<MultiplyCodesPass> {
  void runOnOperation() override {
    UnsignedCodes unsignedCodes;
    rewritePrimitives(getOperation(), [&](Operation *op, Emitter &emitter) {
      std::optional<Dequantized> reals = Dequantized::find(op->getResult(0), emitter);
      Value twin = reals && reals->codes.element().isSignlessInteger(8)
                       ? unsignedCodes.find(reals->codes.getValue())
                       : nullptr;
      return reals && twin ? dequantize(emitter.wrap(twin), reals->scales, reals->zeros + kSignOffset)
                           : Tensor();
    });
    rewritePrimitives(getOperation(), multiplyCodes);
  }
};
} // namespace

} // namespace sluice
