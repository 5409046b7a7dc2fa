// Attention as the graph that cuDNN's fused engines recognise.
#include "compiler/backend/cuda/Attention.h"
#include "compiler/backend/cuda/CudnnGraph.h"
#include "compiler/prim/builder/Rewriting.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/prim/Algorithms.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::cuda {

/// [batch, heads, rows, columns]
static constexpr size_t kAttentionRank = 4;

namespace {
/// The logits are `scores * scale + bias`.
struct Scoring {
  double scale = 1;
  std::optional<Strided> bias;
};
} // namespace

static bool appendScoringStep(Kernel &kernel, Scoring &scoring, OpOperand &scores) {
  Operation *op = scores.getOwner();
  if (widensHalves(op) || roundsToHalves(op))
    return true;
  auto map = dyn_cast<MapOp>(op);
  if (!map || map.getInputs().size() != 2)
    return false;
  Value other = map.getInputs()[1 - scores.getOperandNumber()];
  std::optional<double> number = getSplatReal(other);
  // Hugging Face's models add a tiny constant, which no softmax sees.
  if (map.getFunction() == Function::Add && number && std::abs(*number) <= 1)
    return true;
  if (scoring.bias)
    return false;
  if (map.getFunction() == Function::Add)
    return (scoring.bias = Strided::find(kernel, other)).has_value();
  bool divides = map.getFunction() == Function::Div && scores.getOperandNumber() == 0;
  if (!number || (map.getFunction() != Function::Mul && !divides))
    return false;
  scoring.scale *= divides ? 1 / *number : *number;
  // The engines find the largest score before they scale it.
  return std::isnormal(static_cast<float>(scoring.scale)) && scoring.scale > 0;
}

/// The engines load whole vectors along `fastAxis`. Only those in `repeated` may have a stride of 0.
static Int isAlignedForEngines(const Strided &tensor, size_t fastAxis, ArrayRef<size_t> repeated) {
  int64_t lanes = kGpuVectorBytes / getElementBytes(tensor.element);
  Int isAligned = isEqual(tensor.offset % lanes, 0);
  for (auto [axis, size, stride] : llvm::enumerate(tensor.sizes, tensor.strides)) {
    Int least = llvm::is_contained(repeated, axis) ? 0 : 1;
    Int fits = axis == fastAxis ? isEqual(stride, 1) * isEqual(size % lanes, 0)
                                : max(size <= 1, (least <= stride) * isEqual(max(stride, 0) % lanes, 0));
    isAligned = isAligned * fits;
  }
  return isAligned;
}

static Strided describeOutput(Kernel &kernel) {
  Value result = kernel.body.back().getOperand(0);
  Strided output = Strided::makePacked(kernel.output, getElement(result), kernel.sizes.getShape(result));
  auto transpose = result.getDefiningOp<TransposeOp>();
  return transpose ? output.transpose(invertPermutationVector(transpose.getPermutation())) : output;
}

static Int runAttentionGraph(Kernel &kernel, ArrayRef<Strided> operands, const Scoring &scoring,
                             const Strided &output) {
  using Id = CudnnGraph::Id;
  CudnnGraph graph(kernel);
  Id queries = graph.read(operands[0]);
  Id keys = graph.read(operands[1]);
  Ints sizes = output.sizes;
  sizes.back() = operands[1].sizes.back();
  Id logits = graph.apply(SLUICE_GRAPH_MATMUL, queries, keys, Strided::makePacked({}, {}, sizes));
  logits = graph.apply(SLUICE_GRAPH_MUL, logits, graph.makeScalar(scoring.scale));
  if (scoring.bias)
    logits = graph.apply(SLUICE_GRAPH_ADD, logits, graph.read(*scoring.bias));

  sizes.back() = 1;
  Strided rows = Strided::makePacked({}, {}, sizes);
  Id largest = graph.apply(SLUICE_GRAPH_REDUCE_MAX, logits, CudnnGraph::kNone, rows);
  Id powers = graph.apply(SLUICE_GRAPH_EXP, graph.apply(SLUICE_GRAPH_SUB, logits, largest));
  Id total = graph.apply(SLUICE_GRAPH_REDUCE_SUM, powers, CudnnGraph::kNone, rows);
  // These are the statistics for a gradient. Nothing reads them, but the engines know no graph without.
  graph.apply(SLUICE_GRAPH_ADD, largest, graph.apply(SLUICE_GRAPH_LOG, total));
  Id weights = graph.apply(SLUICE_GRAPH_DIV, powers, total);
  graph.setElement(weights, output.element);
  graph.apply(SLUICE_GRAPH_MATMUL, weights, graph.read(operands[2]), output);
  return graph.run(output.memory, output.element, /*isOptional=*/true);
}

Int callFusedAttention(Kernel &kernel, const Attention &attention) {
  Type element = getElement(attention.getValues());
  ArrayRef<int64_t> shape = getTensorType(attention.logits).getShape();
  // cuDNN compiles a kernel for each pair of lengths, which would take longer than most calls.
  if (!isHalf(element) || getElement(attention.getKeys()) != element || shape.size() > kAttentionRank ||
      ShapedType::isDynamicShape(shape.take_back(2)) ||
      getExtents(attention.mixing->getOperand(0)) != getExtents(attention.logits))
    return 0;
  Scoring scoring;
  if (!llvm::all_of(attention.steps,
                    [&](OpOperand *step) { return appendScoringStep(kernel, scoring, *step); }))
    return 0;
  std::vector<Strided> operands;
  for (Value operand : {attention.getQueries(), attention.getKeys(), attention.getValues()}) {
    std::optional<Strided> strided = Strided::find(kernel, operand);
    if (!strided)
      return 0;
    operands.push_back(strided->withRank(kAttentionRank));
  }
  Strided output = describeOutput(kernel).withRank(kAttentionRank);
  for (Int &stride : output.strides)
    stride = select(isEqual(stride, 0), product(output.sizes), stride);
  // Heads may share their keys and values.
  Int fits = isAlignedForEngines(operands[0], 3, {}) * isAlignedForEngines(operands[1], 2, {1}) *
             isAlignedForEngines(operands[2], 3, {1}) * isAlignedForEngines(output, 3, {});
  if (scoring.bias) {
    scoring.bias = scoring.bias->withRank(kAttentionRank);
    fits = fits * isAlignedForEngines(*scoring.bias, 3, {0, 1, 2});
  }
  Code &code = kernel.code;
  auto run = [&] { return Values{code.toValue(runAttentionGraph(kernel, operands, scoring, output))}; };
  return fits.is(0) ? 0 : code.toInt(code.ifElse(fits, run, [&] { return Values{code.toValue(0)}; }).front());
}

} // namespace sluice::cuda
