// Ops that report on a run: to people, and to TensorBoard.
#include "compiler/graph/Variables.h"
#include "compiler/lower/OpTable.h"
#include "compiler/lower/ops/TextCalls.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::lower {

static Tensor formatTensor(Node &node, Tensor tensor, bool isLikeNumPy) {
  return callFor(getStringType(tensor.element().getContext()), {}, "format_tensor",
                 {tensor, passAttribute(node, "summarize"), node.emit.integer(isLikeNumPy ? 1 : 0)},
                 {.isPure = true});
}

static Results lowerStringFormat(Node &node) {
  SmallVector<StringRef> pieces;
  if (node.text("placeholder").empty())
    return node.fail("the placeholder is empty");
  node.text("template").split(pieces, node.text("placeholder"));
  if (pieces.size() != node.inputs().size() + 1)
    return node.fail("the template has {0} placeholders for {1} inputs", pieces.size() - 1,
                     node.inputs().size());
  SmallVector<Tensor> parts = {makeText(node, pieces.front())};
  for (auto [input, piece] : llvm::zip_equal(node.inputs(), llvm::drop_begin(pieces)))
    parts.append({formatTensor(node, input, /*isLikeNumPy=*/true), makeText(node, piece)});
  return joinStrings(node, "", parts);
}

static void print(Node &node, ArrayRef<Tensor> parts, StringRef stream) {
  node.emit.call("print", {joinStrings(node, "", parts), makeText(node, stream)}, {});
}

/// Counts the node's runs, across calls.
static Size countEarlierRuns(Node &node) {
  Object &counter = node.program.getOwnVariable(
      ":" + graph::kOwnKeyPrefix + "prints/" + graph::getNodePath(node.op), prim::Role::Optional,
      RankedTensorType::get({}, node.emit.builder.getI64Type()));
  Tensor runs = node.state.load(counter);
  node.state.store(counter, runs + 1);
  return runs.toSizes().front();
}

static Results lowerPrint(Node &node) {
  int64_t limit = node.integer("first_n");
  node.emit.when(limit < 0 ? Condition(true) : countEarlierRuns(node) < limit, [&] {
    SmallVector<Tensor> parts = {passAttribute(node, "message")};
    for (Tensor input : node.inputs().drop_front())
      parts.append(
          {makeText(node, "["), formatTensor(node, input, /*isLikeNumPy=*/false), makeText(node, "]")});
    parts.push_back(makeText(node, "\n"));
    print(node, parts, "stderr");
  });
  return node.input(0);
}

static Results lowerPrintV2(Node &node) {
  StringRef stream = node.text("output_stream");
  if (!stream.starts_with("file://") &&
      !choose(node, "output_stream", {"stdout", "stderr", "log(info)", "log(warning)", "log(error)"}))
    return {};
  if (node.hasRank(0, 0))
    print(node, {node.input(0), passAttribute(node, "end")}, stream.starts_with("log") ? "stderr" : stream);
  return {};
}

static bool holdsRealNumbers(Node &node, size_t index) {
  Type element = node.input(index).element();
  return (element.isIntOrFloat() && !isString(element)) ||
         succeeded(node.fail("it is not defined on {0}", describeElement(element)));
}

static Results lowerScalarSummary(Node &node) {
  if (!holdsRealNumbers(node, 1) || !node.hasRank(1, node.input(0).rank()))
    return {};
  Tensor values = node.input(1).withShape(node.input(0).shape(), "the sizes of the tags and the values");
  return callFor(node.outputType(), {}, "summary_scalars",
                 {node.input(0), values.to(node.emit.builder.getF32Type())}, {.isPure = true});
}

static Results lowerHistogramSummary(Node &node) {
  if (!node.hasRank(0, 0) || !holdsRealNumbers(node, 1))
    return {};
  return callEach(node.outputType(), "summary_histogram",
                  {node.input(0), node.input(1).to(node.emit.builder.getF64Type())});
}

static Results lowerTensorSummary(Node &node) {
  if (!node.hasRank(0, 0) || !node.hasRank(2, 0))
    return {};
  Tensor serialized = callFor(node.outputType(), {}, "serialize_tensor", node.input(1), {.isPure = true});
  return callEach(node.outputType(), "summary_tensor", {node.input(0), serialized, node.input(2)},
                  {.isPure = true});
}

static Results lowerMergeSummary(Node &node) {
  if (node.inputs().empty())
    return node.fail("it needs an input");
  return callFor(node.outputType(), {}, "summary_merge", node.inputs());
}

static Results lowerTimestamp(Node &node) {
  return node.emit.call("timestamp", {}, {{node.outputType(), {}}}).front();
}

ArrayRef<Lowering> getReportOps() {
  static constexpr Lowering kOps[] = {
      {"HistogramSummary", lowerHistogramSummary},
      {"MergeSummary", lowerMergeSummary},
      {"Print", lowerPrint, Inputs::Exact, "Writes to the standard error, even from a library"},
      {"PrintV2", lowerPrintV2, Inputs::Exact, "Writes even from a library. The logs are the standard error"},
      {"ScalarSummary", lowerScalarSummary},
      {"StringFormat", lowerStringFormat, Inputs::Exact, "Shows complex numbers, where TensorFlow shows `?`"},
      {"TensorSummaryV2", lowerTensorSummary},
      {"Timestamp", lowerTimestamp},
  };
  return kOps;
}

} // namespace sluice::lower
