// Random numbers of the usual distributions.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/formulas/Derivatives.h"
#include "compiler/lower/ops/array/Indexing.h"
#include "compiler/lower/ops/math/Special.h"
#include "compiler/lower/ops/math/Streams.h"
#include "compiler/lower/ops/nn/Xla.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::lower {

static Type getUnsigned(Node &node, unsigned bits) {
  return node.emit.builder.getIntegerType(bits, /*isSigned=*/false);
}

static std::optional<Shape> getDrawnShape(Node &node) {
  return node.shape(node.findInput("shape").value_or(0));
}

static Stream getStreamFor(Node &node, ArrayRef<Size> shape) {
  return getStream(node, product(shape) * kBlocksPerValue);
}

static Tensor draw(Node &node, StringRef callee, Type element) {
  std::optional<Shape> shape = getDrawnShape(node);
  Stream stream = shape ? getStreamFor(node, *shape) : Stream();
  return stream.empty() ? Tensor() : node.emit.call(callee, stream, {{element, *shape}}).front();
}

using XlaDraw = Tensor (*)(ArrayRef<Tensor> stream, Type element, const Shape &shape);

/// XLA ignores the seeds of a node that has a stream of its own, so any numbers are right for that.
static Results drawReals(Node &node, StringRef callee, XlaDraw drawAsXla, bool widens) {
  Type element = node.outputType();
  if (!isa<FloatType>(element))
    return node.fail("it gives only floats");
  if (xla::compiles(node) && !node.has("seed")) {
    std::optional<Shape> shape = getDrawnShape(node);
    Stream stream = shape ? getStreamFor(node, *shape) : Stream();
    return stream.empty() ? Results() : drawAsXla(stream, element, *shape);
  }
  Tensor values = draw(node, callee, widens && isHalf(element) ? node.emit.builder.getF32Type() : element);
  return values ? values.to(element) : Results();
}

static Results lowerUniform(Node &node) {
  return drawReals(node, "random_uniform", xla::drawUniform, /*widens=*/false);
}
static Results lowerNormal(Node &node) {
  return drawReals(node, "random_normal", xla::drawNormal, /*widens=*/true);
}
static Results lowerTruncatedNormal(Node &node) {
  return drawReals(node, "truncated_normal", xla::drawTruncatedNormal, /*widens=*/true);
}

/// The last two inputs bound it, if it has bounds.
static Results lowerIntegers(Node &node) {
  Type element = node.outputType();
  if ((!element.isInteger(32) && !element.isInteger(64)) || isString(element))
    return node.fail("it gives only integers of 32 or 64 bits");
  Type word = getUnsigned(node, element.getIntOrFloatBitWidth());
  std::optional<size_t> low = node.findInput("minval");
  if (low && (!node.hasRank(*low, 0) || !node.hasRank(*low + 1, 0)))
    return {};
  if (std::optional<Shape> shape = low ? getDrawnShape(node) : std::nullopt)
    node.emit.requireAll((node.input(*low) < node.input(*low + 1)) |
                             (node.emit.integer(product(*shape)) == 0),
                         "minval must be below maxval");
  Tensor bits = draw(node, "random_bits", word);
  if (!bits || !low)
    return bits ? bits.to(element) : Results();
  return node.input(*low) +
         map(Function::Rem, {bits, (node.input(*low + 1) - node.input(*low)).to(word)}).to(element);
}

static Results lowerShuffle(Node &node) {
  Tensor x = node.input(0);
  if (x.rank() == 0)
    return x;
  Stream stream = getStream(node, select(isEqual(x.count(), 0), 0, floorDiv(x.size(0) + 2, 4)));
  if (stream.empty())
    return {};
  return x.gather(
      node.emit.call("permutation", stream, {{node.emit.builder.getI64Type(), {x.size(0)}}}).front(), 0);
}

/// XLA adds Gumbel noise to the logits, and takes the largest.
static Results drawClassesAsXla(Node &node, const Stream &stream, Size samples) {
  Tensor logits = node.input(0).insertAxis(1);
  Tensor uniform = xla::drawUniform(stream, logits.element(), {logits.size(0), samples, logits.size(2)});
  if (isHalf(logits.element()))
    logits = logits.to(node.emit.builder.getF32Type());
  Tensor scores = logits - log(-log(max(uniform.to(logits.element()), std::numeric_limits<float>::min())));
  Tensor isBest = scores == scores.reduce(Function::Max, 2, /*keep=*/true);
  return where(isBest, node.emit.iota(logits.size(2)), node.emit.integer(logits.size(2) - 1))
      .reduce(Function::Min, 2)
      .to(node.outputType());
}

/// A logit that is not finite has no weight.
static Results lowerMultinomial(Node &node) {
  std::optional<Size> given = node.size(1);
  if (!given || !node.hasRank(0, 2) || !node.input(0).isReal())
    return node.fail("the logits must be floats");
  Size samples = node.emit.requireNonNegative(*given, "the number of samples");
  Tensor logits = node.input(0).to(node.emit.builder.getF64Type());
  node.emit.require(logits.size(1) > 0, "there must be a class");
  Stream inputs = getStream(node, logits.size(0) * ceilDiv(samples, 4) * (8 * kBlocksPerValue));
  if (inputs.empty())
    return {};
  if (xla::compiles(node) && !node.has("seed"))
    return drawClassesAsXla(node, inputs, samples);
  Tensor isFinite = abs(logits) < INFINITY;
  Tensor largest = where(isFinite, logits, -INFINITY).reduce(Function::Max, 1, /*keep=*/true);
  inputs.push_back(where(isFinite, exp(logits - largest), 0).scan(Function::Add, 1));
  return node.emit.call("multinomial", inputs, {{node.emit.builder.getI64Type(), {logits.size(0), samples}}})
      .front()
      .to(node.outputType());
}

namespace {
/// How the output of a sampler is divided. Each is a number of elements.
struct Sampling {
  Shape shape;
  Size samples;
  Size parameters;
};
} // namespace

/// The shape of an op that has no seeds of its own ends in that of the parameters. Any other's leaves it out.
static std::optional<Sampling> getSampling(Node &node, ArrayRef<Size> each) {
  std::optional<Shape> shape = getDrawnShape(node);
  if (!shape)
    return std::nullopt;
  if (node.has("seed"))
    llvm::append_range(*shape, each);
  if (shape->size() < each.size()) {
    (void)node.fail("the shape must end in that of the parameters");
    return std::nullopt;
  }
  size_t sampleRank = shape->size() - each.size();
  for (auto [size, own] : llvm::zip_equal(MutableArrayRef(*shape).drop_front(sampleRank), each))
    size = node.emit.requireEqual(size, own, "the last sizes of the shape and those of the parameters");
  return Sampling{*shape, product(ArrayRef(*shape).take_front(sampleRank)), product(each)};
}

/// The `parameters` have one shape. Gives float64, or null after an error.
static Tensor sample(Node &node, StringRef callee, ArrayRef<Tensor> parameters) {
  std::optional<Sampling> sampling = getSampling(node, parameters.front().shape());
  if (!sampling)
    return {};
  auto [shape, samples, count] = *sampling;
  // Of these ops, only the binomial one takes a generator.
  Size values = node.findInput("resource") ? count * 50 * (samples + 3) : count * samples;
  Stream inputs = getStream(node, values * kBlocksPerValue);
  if (inputs.empty() || node.emit.hasFailed())
    return {};
  Type wide = node.emit.builder.getF64Type();
  for (Tensor parameter : parameters)
    inputs.push_back(stopGradient(parameter).to(wide).reshape(count));
  return node.emit.call(callee, inputs, {{wide, {samples, count}}}).front().reshape(shape);
}

static Results lowerGamma(Node &node) {
  Tensor samples = sample(node, "random_gamma", node.inputs().back());
  if (!samples)
    return {};
  Tensor alpha = node.inputs().back().to(samples.element()).broadcastTo(samples.shape());
  return withSlopes(samples, alpha, [&] { return Tensors{getGammaSampleSlope(alpha, samples)}; })
      .to(node.outputType());
}

static Results lowerPoisson(Node &node) {
  Tensor samples = sample(node, "random_poisson", node.inputs().back());
  return samples ? samples.to(node.outputType()) : Results();
}

/// The runtime counts whichever outcome is the rarer.
static Results lowerBinomial(Node &node) {
  Tensor trials = stopGradient(node.inputs().take_back(2).front());
  Tensor chance = stopGradient(node.inputs().back());
  Tensor rarer = where(chance > 0.5, 1 - chance, chance);
  Tensor mean = trials * rarer;
  Tensor samples = sample(node, "random_binomial",
                          {trials.broadcastTo(mean.shape()), rarer.broadcastTo(mean.shape()), mean});
  if (!samples)
    return {};
  return where((chance > 0.5) & (trials > 0), trials.to(samples.element()) - samples, samples)
      .to(node.outputType());
}

/// The last four inputs broadcast to `shape`: the means, the deviations and the two bounds. Gives a row of
/// `samples` for each of its elements, or null after an error.
static Tensor drawBounded(Node &node, ArrayRef<Size> shape, Size samples) {
  constexpr int64_t kMostTrials = 1000;
  Size count = product(shape);
  Stream inputs = getStream(node, count * (kMostTrials / 2) * (samples + 3));
  if (!node.input(2).isReal())
    (void)node.fail("it gives only floats");
  if (node.emit.hasFailed())
    return {};
  Type element = isHalf(node.outputType()) ? node.emit.builder.getF32Type() : node.outputType();
  for (Tensor parameter : node.inputs().take_back(4))
    inputs.push_back(parameter.to(element).broadcastTo(shape).reshape(count));
  return node.emit.call("bounded_normal", inputs, {{element, {count, samples}}})
      .front()
      .to(node.outputType());
}

/// The parameters go with the first axis. Scalars make rows of a hundred, whatever the shape.
static Results lowerBoundedNormal(Node &node) {
  constexpr int64_t kRowLength = 100;
  std::optional<Shape> shape = getDrawnShape(node);
  int64_t rank = std::ranges::max(node.inputs().drop_front(), {}, &Tensor::rank).rank();
  if (!shape || shape->empty() || rank > 1)
    return node.fail("the shape needs an axis, and the parameters must be scalars or vectors");
  Size total = product(*shape);
  Tensor rows = rank == 0 ? drawBounded(node, ceilDiv(total, kRowLength), kRowLength)
                          : drawBounded(node, shape->front(), product(ArrayRef(*shape).drop_front()));
  return rows ? rows.reshape(rows.count()).slice(0, 0, total).reshape(*shape) : Results();
}

static Results lowerStatelessBoundedNormal(Node &node) {
  Shape each;
  for (Tensor parameter : node.inputs().take_back(4))
    each = broadcastShapes(node.emit, each, parameter.shape());
  std::optional<Sampling> sampling = getSampling(node, each);
  Tensor rows = sampling ? drawBounded(node, each, sampling->samples) : Tensor();
  return sampling && rows ? rows.transpose({1, 0}).reshape(sampling->shape) : Results();
}

static Results lowerSkip(Node &node) {
  Tensor words = advanceGenerator(node, node.size(2).value_or(0) * kBlocksPerValue);
  return words && !node.outputs.empty() ? words.toIndex() : Results();
}

static Results lowerAlgorithm(Node &node) { return node.emit.scalar(node.emit.builder.getI32Type(), 1); }

static Results lowerKeyAndCounter(Node &node) {
  Stream stream = mixSeeds(node);
  Results results(stream.begin(), stream.end());
  if (!stream.empty() && node.outputs.size() > 2)
    results.append(lowerAlgorithm(node));
  return results;
}

ArrayRef<OpRecord> getRandomOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kNote =
      "The runtime draws from TensorFlow's Philox stream, the only algorithm";
  static constexpr llvm::StringLiteral kBoundedNote =
      "It gives the numbers that TensorFlow draws on one thread, and draws 16-bit floats as float32";
  static constexpr OpRecord kOps[] = {
      {"Multinomial", lowerMultinomial, {}, kNote},
      {"NonDeterministicInts", lowerIntegers, Random, "`--seed` fixes its numbers too"},
      {"ParameterizedTruncatedNormal", lowerBoundedNormal, Random, kBoundedNote},
      {"RandomGamma", lowerGamma, Random, kNote},
      {"RandomPoisson", lowerPoisson, Random, kNote},
      {"RandomPoissonV2", lowerPoisson, Random, kNote},
      {"RandomShuffle", lowerShuffle, PassesText | Random, kNote},
      {"RandomStandardNormal", lowerNormal, shapeIn(0) | Random, kNote},
      {"RandomUniform", lowerUniform, shapeIn(0) | Random, kNote},
      {"RandomUniformInt", lowerIntegers, Random, kNote},
      {"RngReadAndSkip", lowerSkip, Random, kNote},
      {"RngSkip", lowerSkip, Random, kNote},
      {"StatefulRandomBinomial", lowerBinomial, Random, kNote},
      {"StatefulStandardNormalV2", lowerNormal, Random, kNote},
      {"StatefulTruncatedNormal", lowerTruncatedNormal, Random, kNote},
      {"StatefulUniform", lowerUniform, Random, kNote},
      {"StatefulUniformFullInt", lowerIntegers, Random, kNote},
      {"StatefulUniformInt", lowerIntegers, Random, kNote},
      {"StatelessMultinomial", lowerMultinomial, {}, kNote},
      {"StatelessParameterizedTruncatedNormal", lowerStatelessBoundedNormal, Random, kBoundedNote},
      {"StatelessRandomBinomial", lowerBinomial, Random, kNote},
      {"StatelessRandomGammaV2", lowerGamma, Random, kNote},
      {"StatelessRandomGammaV3", lowerGamma, Random, kNote},
      {"StatelessRandomGetAlg", lowerAlgorithm, Random},
      {"StatelessRandomGetKeyCounter", lowerKeyAndCounter, Random, kNote},
      {"StatelessRandomGetKeyCounterAlg", lowerKeyAndCounter, Random, kNote},
      {"StatelessRandomNormal", lowerNormal, Random, kNote},
      {"StatelessRandomNormalV2", lowerNormal, Random, kNote},
      {"StatelessRandomPoisson", lowerPoisson, Random, kNote},
      {"StatelessRandomUniform", lowerUniform, Random, kNote},
      {"StatelessRandomUniformFullInt", lowerIntegers, Random, kNote},
      {"StatelessRandomUniformFullIntV2", lowerIntegers, Random, kNote},
      {"StatelessRandomUniformInt", lowerIntegers, Random, kNote},
      {"StatelessRandomUniformIntV2", lowerIntegers, Random, kNote},
      {"StatelessRandomUniformV2", lowerUniform, Random, kNote},
      {"StatelessShuffle", lowerShuffle, PassesText | Random, kNote},
      {"StatelessTruncatedNormal", lowerTruncatedNormal, {}, kNote},
      {"StatelessTruncatedNormalV2", lowerTruncatedNormal, {}, kNote},
      {"TruncatedNormal", lowerTruncatedNormal, shapeIn(0), kNote},
  };
  return kOps;
}

} // namespace sluice::lower
