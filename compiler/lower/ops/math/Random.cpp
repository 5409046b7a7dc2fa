// Random ops. Each node that has seeds owns a stream, whose position is a variable that all entries share.
#include "compiler/graph/Variables.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/Seed.h"
#include "compiler/lower/ops/nn/Xla.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace sluice::lower {

/// TensorFlow sets this many blocks aside for each value, although most ops use far fewer.
static constexpr int64_t kBlocksPerValue = 256;

/// The key and the counter, as the runtime takes them.
using Stream = SmallVector<Tensor>;

static Type getUnsigned(Node &node, unsigned bits) {
  return node.emit.builder.getIntegerType(bits, /*isSigned=*/false);
}

static Tensor makeWords(Node &node, ArrayRef<Size> words) {
  return node.emit.fromSizes(words, node.emit.builder.getI64Type(), std::ssize(words))
      .to(getUnsigned(node, 64));
}

/// Gives the node's stream where it stands, and moves it on.
static Stream advance(Node &node, Size blocks) {
  std::string path = graph::getNodePath(node.op);
  Object &position =
      node.program.getOwnVariable(":" + graph::kOwnKeyPrefix + "random/" + path, prim::Role::Optional,
                                  RankedTensorType::get({}, node.emit.builder.getI64Type()));
  Tensor first = node.state.load(position);
  node.state.store(position, first + node.emit.integer(blocks));
  int64_t seed = node.integer("seed");
  Size seed2 = node.integer("seed2");
  if (seed == 0 && seed2 == 0) {
    seed = static_cast<int64_t>(llvm::xxh3_64bits(path));
    seed2 = loadSeed(node.state);
  }
  return {makeWords(node, Size(seed)), makeWords(node, {first.toSizes().front(), seed2})};
}

/// One block of a fixed stream mixes the two seeds.
static Stream mixSeeds(Node &node, size_t input) {
  if (!node.hasRank(input, 1))
    return {};
  Tensor seeds =
      node.input(input).toIndex().withShape(Size(2), "the number of seeds and 2").to(getUnsigned(node, 64));
  if (xla::compiles(node))
    seeds = seeds & UINT32_MAX;
  Tensor mixed =
      node.emit
          .call("random_bits", {makeWords(node, Size(0x02461e293ec8f720)), seeds}, {{seeds.element(), {2}}})
          .front();
  return {mixed.slice(0, 0, 1), concat({makeWords(node, Size(0)), mixed.slice(0, 1, 1)}, 0)};
}

/// Empty after an error.
static Stream getStream(Node &node, ArrayRef<Size> shape) {
  if (node.has("seed"))
    return advance(node, product(shape) * kBlocksPerValue);
  if (!node.findInput("key"))
    return mixSeeds(node, 1);
  constexpr int64_t kPhilox = 1;
  constexpr int64_t kAnyAlgorithm = 3;
  Size algorithm = node.size(3).value_or(kPhilox);
  node.emit.require(isEqual(algorithm, kPhilox) || isEqual(algorithm, kAnyAlgorithm),
                    "the algorithm must be Philox");
  if (!node.hasRank(1, 1) || !node.hasRank(2, 1))
    return {};
  node.emit.require(node.input(2).count() >= 2, "the counter must have two elements");
  return {node.input(1).withShape(Size(1), "the length of the key and 1"), node.input(2).slice(0, 0, 2)};
}

static Tensor draw(Node &node, StringRef callee, Type element) {
  std::optional<Shape> shape = node.shape(0);
  Stream stream = shape ? getStream(node, *shape) : Stream();
  return stream.empty() ? Tensor() : node.emit.call(callee, stream, {{element, *shape}}).front();
}

using XlaDraw = Tensor (*)(ArrayRef<Tensor> stream, Type element, const Shape &shape);

/// XLA ignores the seeds of a node that has a stream of its own, so any numbers are right for that.
static Results drawReals(Node &node, StringRef callee, XlaDraw drawAsXla, bool widens) {
  Type element = node.outputType();
  if (!isa<FloatType>(element))
    return node.fail("it gives only floats");
  if (xla::compiles(node) && !node.has("seed")) {
    std::optional<Shape> shape = node.shape(0);
    Stream stream = shape ? getStream(node, *shape) : Stream();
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
  if (std::optional<Shape> shape = low ? node.shape(0) : std::nullopt)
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
  Stream stream = advance(node, select(isEqual(x.count(), 0), 0, floorDiv(x.size(0) + 2, 4)));
  return x.gather(
      node.emit.call("permutation", stream, {{node.emit.builder.getI64Type(), {x.size(0)}}}).front(), 0);
}

/// A logit that is not finite has no weight.
static Results lowerMultinomial(Node &node) {
  std::optional<Size> given = node.size(1);
  if (!given || !node.hasRank(0, 2) || !node.input(0).isReal())
    return node.fail("the logits must be floats");
  Size samples = node.emit.requireNonNegative(*given, "the number of samples");
  Tensor logits = node.input(0).to(node.emit.builder.getF64Type());
  node.emit.require(logits.size(1) > 0, "there must be a class");
  Tensor isFinite = abs(logits) < INFINITY;
  Tensor largest = where(isFinite, logits, -INFINITY).reduce(Function::Max, 1, /*keep=*/true);
  Stream inputs = advance(node, logits.size(0) * ceilDiv(samples, 4) * (8 * kBlocksPerValue));
  inputs.push_back(where(isFinite, exp(logits - largest), 0).scan(Function::Add, 1));
  return node.emit.call("multinomial", inputs, {{node.emit.builder.getI64Type(), {logits.size(0), samples}}})
      .front()
      .to(node.outputType());
}

/// The `parameters` have one shape. A stateless op's shape ends in that, and any other's leaves it out. Gives
/// float64, or null after an error.
static Tensor sample(Node &node, StringRef callee, ArrayRef<Tensor> parameters) {
  std::optional<Shape> shape = node.shape(0);
  Shape each = parameters.front().shape();
  if (!shape)
    return {};
  if (node.has("seed"))
    shape->append(each);
  if (shape->size() < each.size()) {
    (void)node.fail("the shape must end in that of the parameters");
    return {};
  }
  size_t sampleRank = shape->size() - each.size();
  for (auto [size, own] : llvm::zip_equal(MutableArrayRef(*shape).drop_front(sampleRank), each))
    size = node.emit.requireEqual(size, own, "the last sizes of the shape and those of the parameters");
  Stream inputs = getStream(node, *shape);
  if (inputs.empty() || node.emit.hasFailed())
    return {};
  Type wide = node.emit.builder.getF64Type();
  for (Tensor parameter : parameters)
    inputs.push_back(parameter.to(wide).reshape(product(each)));
  Shape table = {product(ArrayRef(*shape).take_front(sampleRank)), product(each)};
  return node.emit.call(callee, inputs, {{wide, table}}).front().reshape(*shape);
}

static Results lowerGamma(Node &node) {
  Tensor samples = sample(node, "random_gamma", node.inputs().back());
  return samples ? samples.to(node.outputType()) : Results();
}

static Results lowerPoisson(Node &node) {
  Tensor samples = sample(node, "random_poisson", stopGradient(node.inputs().back()));
  return samples ? samples.to(node.outputType()) : Results();
}

/// The runtime counts whichever outcome is the rarer.
static Results lowerBinomial(Node &node) {
  Tensor trials = stopGradient(node.input(2));
  Tensor chance = stopGradient(node.input(3));
  Tensor rarer = where(chance > 0.5, 1 - chance, chance);
  Tensor mean = trials * rarer;
  Tensor samples = sample(node, "random_binomial",
                          {trials.broadcastTo(mean.shape()), rarer.broadcastTo(mean.shape()), mean});
  if (!samples)
    return {};
  return where((chance > 0.5) & (trials > 0), trials.to(samples.element()) - samples, samples)
      .to(node.outputType());
}

static Results lowerAlgorithm(Node &node) { return node.emit.scalar(node.emit.builder.getI32Type(), 1); }

static Results lowerKeyAndCounter(Node &node) {
  Stream stream = mixSeeds(node, 0);
  Results results(stream.begin(), stream.end());
  if (!stream.empty() && node.outputs.size() > 2)
    results.append(lowerAlgorithm(node));
  return results;
}

ArrayRef<OpRecord> getRandomOps() {
  using enum Trait;
  static constexpr llvm::StringLiteral kNote =
      "The runtime draws from TensorFlow's Philox stream, the only algorithm";
  static constexpr OpRecord kOps[] = {
      {"Multinomial", lowerMultinomial, {}, kNote},
      {"RandomGamma", lowerGamma, Random, kNote},
      {"RandomPoisson", lowerPoisson, Random, kNote},
      {"RandomPoissonV2", lowerPoisson, Random, kNote},
      {"RandomShuffle", lowerShuffle, PassesText | Random, kNote},
      {"RandomStandardNormal", lowerNormal, shapeIn(0) | Random, kNote},
      {"RandomUniform", lowerUniform, shapeIn(0) | Random, kNote},
      {"RandomUniformInt", lowerIntegers, Random, kNote},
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
      {"StatelessTruncatedNormal", lowerTruncatedNormal, {}, kNote},
      {"StatelessTruncatedNormalV2", lowerTruncatedNormal, {}, kNote},
      {"TruncatedNormal", lowerTruncatedNormal, shapeIn(0), kNote},
  };
  return kOps;
}

} // namespace sluice::lower
