// Dense layers and embeddings.
#include "compiler/frontend/keras/layers/Quantization.h"

using namespace mlir;
using namespace sluice::frontend;

namespace sluice::keras {

static Weights listDenseWeights(Config config) {
  return Quantization(config).addScales(listKernels(config, {"kernel"}));
}

/// `rows` is their number before they were packed.
static Tensor dequantizeMatrix(Call &call, const Quantization &quantization, const Operand &rows) {
  Tensor stored = call.storedWeight("kernel");
  Tensor scales = call.weight("kernel_scale");
  Tensor codes = quantization.packsColumns ? quantization.unpack(call, stored, 1, getSize(scales, -1))
                                           : quantization.unpack(call, stored, 0, rows);
  return quantization.dequantize(codes, scales,
                                 quantization.groupSize > 0 ? call.storedWeight("kernel_zero") : Tensor(), 0);
}

static Tensors applyDense(Call &call) {
  Tensor x = call.input();
  if (Quantization quantization{call.config})
    return {call.finish(project(quantization.roundInput(call, x, {-1}),
                                dequantizeMatrix(call, quantization, getSize(x, -1))))};
  return {call.finish(project(x, call.weight("kernel")))};
}

/// The kernel counts only by its signs, and its gradient is that of the identity.
static Tensors applyTernaryDense(Call &call) {
  if (Quantization(call.config))
    return {call.fail("of the ways to quantise, only int8 and int4 are supported")};
  Tensor kernel = call.weight("kernel");
  Tensor sizes = emit("Abs", {kernel});
  Tensor mean = reduce("Mean", sizes, Integers{0, 1});
  Config threshold = call.config["threshold"];
  Tensor isLarge = emit("Greater", {sizes, threshold ? Operand(threshold.number()) : mean * 0.5});
  Tensor signs = emit("Sign", {kernel}) * convert(isLarge, call.element);
  Tensor sum = project(call.input(), kernel + emit("StopGradient", {signs - kernel}));
  return {call.finish(threshold ? sum : sum * mean)};
}

static Weights listEinsumWeights(Config config) {
  return Quantization(config).addScales(config["bias_axes"] ? Weights{{"kernel"}, {"bias"}}
                                                            : Weights{{"kernel"}});
}

namespace {
struct Equation {
  explicit Equation(StringRef text)
      : input(text.split(',').first), kernel(text.split(',').second.split("->").first),
        output(text.split("->").second) {}

  /// After an ellipsis it counts from the end.
  static int64_t findAxis(StringRef letters, char letter) {
    auto place = static_cast<int64_t>(letters.find(letter));
    return letters.starts_with("...") ? place - std::ssize(letters) : place;
  }
  bool isSummed(char letter) const { return letter != '.' && !output.contains(letter); }

  StringRef input;
  StringRef kernel;
  StringRef output;
};
} // namespace

/// The option `output_shape` leaves out the batch, and what an ellipsis stands for.
static SmallVector<Operand> listKernelSizes(Call &call, const Equation &equation, Tensor x) {
  SmallVector<Operand> sizes;
  Integers given = call.config["output_shape"].integers();
  for (char letter : equation.kernel) {
    int64_t axis = Equation::findAxis(equation.output, letter);
    size_t place = axis < 0 ? std::ssize(given) + axis : axis - 1;
    if (equation.input.contains(letter))
      sizes.emplace_back(getSize(x, Equation::findAxis(equation.input, letter)));
    else
      sizes.emplace_back(place < given.size() ? call.writer.addOperand(given[place], {})
                                              : call.fail("its equation does not fit its shape"));
  }
  return sizes;
}

/// The bias has been made in a shape that broadcasts over the output, and so have the scales of whole
/// channels.
static Tensors applyEinsumDense(Call &call) {
  static constexpr size_t kLongestEquation = 60;
  StringRef text = call.config["equation"].text();
  auto contract = [&](Tensor x, Tensor kernel) { return emit("Einsum", {x, kernel}, {{"equation", text}}); };
  Quantization quantization(call.config);
  if (!quantization)
    return {call.finish(contract(call.input(), call.weight("kernel")))};
  Equation equation(text);
  size_t firstSummed = equation.kernel.find_if([&](char letter) { return equation.isSummed(letter); });
  if (firstSummed == StringRef::npos || text.size() > kLongestEquation)
    return {call.fail("its equation sums nothing, or is too long")};
  Integers summed;
  for (char letter : equation.input)
    if (equation.isSummed(letter))
      summed.push_back(Equation::findAxis(equation.input, letter));
  Tensor x = quantization.roundInput(call, call.input(), summed);
  SmallVector<Operand> sizes = listKernelSizes(call, equation, x);
  if (quantization.packsColumns)
    return {call.finish(contract(x, reshape(dequantizeMatrix(call, quantization, 0), listSizes(sizes))))};
  Tensor codes = quantization.unpack(call, call.storedWeight("kernel"), static_cast<int64_t>(firstSummed),
                                     sizes[firstSummed]);
  return {call.finish(contract(x, dequantize(codes)) / call.weight("kernel_scale"))};
}

static Weights listEmbeddings(Config config) {
  Weights weights = Quantization(config).addScales({{"embeddings"}});
  if (!config["tie_weights"].flag(true))
    weights.push_back({"reverse_embeddings"});
  return weights;
}

static Tensor readTable(Call &call) {
  Quantization quantization(call.config);
  if (!quantization)
    return call.weight("embeddings");
  Tensor codes =
      quantization.unpack(call, call.storedWeight("embeddings"), 1, call.config["output_dim"].integer());
  Tensor zeros = quantization.groupSize > 0 ? call.storedWeight("embeddings_zero") : Tensor();
  return quantization.dequantize(codes, call.weight("embeddings_scale"), zeros, 1);
}

/// From features to a score for each token.
static Tensor reverseEmbedding(Call &call) {
  Tensor x = convert(call.input(), call.element);
  if (Quantization quantization{call.config})
    x = quantization.roundInput(call, x, {-1});
  Tensor scores = call.hasWeight("reverse_embeddings") ? project(x, call.weight("reverse_embeddings"))
                                                       : project(x, readTable(call), /*isTransposed=*/true);
  Config cap = call.config["logit_soft_cap"];
  return cap ? emit("Tanh", {scores / cap.number()}) * cap.number() : scores;
}

static Tensors applyEmbedding(Call &call) {
  if (call.argument("reverse", 1).literal.flag())
    return {reverseEmbedding(call)};
  Tensor indices = call.input();
  if (call.config["mask_zero"].flag())
    call.outputMask = emit("NotEqual", {indices, 0.0});
  if (!indices.element().isInteger(64))
    indices = convert(indices, call.writer.builder.getI32Type());
  return {emit("GatherV2", {readTable(call), indices, 0})};
}

ArrayRef<LayerRecord> getDenseLayers() {
  static const LayerRecord kRecords[] = {
      {"Dense", applyDense, Elementwise, listDenseWeights},
      {"EinsumDense", applyEinsumDense, TakesFloats, listEinsumWeights},
      {"Embedding", applyEmbedding, NoTraits, listEmbeddings},
      {"ReversibleEmbedding", applyEmbedding, NoTraits, listEmbeddings},
      {"TernaryDense", applyTernaryDense, Elementwise, listDenseWeights},
  };
  return kRecords;
}

} // namespace sluice::keras
