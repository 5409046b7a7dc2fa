#include "compiler/lower/ops/Strings.h"

#include "compiler/lower/OpTable.h"
#include "dialects/common/ElementTypes.h"

using namespace mlir;

namespace sluice::lower {

Tensor areEqual(Tensor a, Tensor b) {
  if (!isString(a.element()))
    return a == b;
  Emitter &emit = a.getEmitter();
  Shape shape = broadcastShapes(emit, a.shape(), b.shape());
  return emit
      .call("string_equal", {a.broadcastTo(shape), b.broadcastTo(shape)}, {{emit.builder.getI1Type(), shape}},
            {.isPure = true})
      .front();
}

static Results lowerEqual(Node &node) { return areEqual(node.input(0), node.input(1)); }

static Results lowerNotEqual(Node &node) { return areEqual(node.input(0), node.input(1)) == 0; }

static Tensor joinStrings(Node &node, StringRef separator, ArrayRef<Tensor> parts) {
  Shape shape;
  for (Tensor part : parts)
    shape = broadcastShapes(node.emit, shape, part.shape());
  SmallVector<Tensor> inputs = {node.program.makeStrings(node.emit, separator, {})};
  for (Tensor part : parts)
    inputs.push_back(part.broadcastTo(shape));
  return node.emit.call("string_join", inputs, {{inputs.front().element(), shape}}, {.isPure = true}).front();
}

static Results lowerAdd(Node &node) { return joinStrings(node, "", node.inputs()); }

static Results lowerStringJoin(Node &node) {
  return node.inputs().empty() ? Results(node.fail("it needs an input"))
                               : joinStrings(node, node.text("separator"), node.inputs());
}

static Results lowerShardedFilename(Node &node) {
  if (!node.hasRank(0, 0) || !node.hasRank(1, 0) || !node.hasRank(2, 0))
    return {};
  Tensor ending = node.emit
                      .call("sharded_filename", {node.input(1).toIndex(), node.input(2).toIndex()},
                            {{node.outputType(), {}}}, {.isPure = true})
                      .front();
  return joinStrings(node, "", {node.input(0), ending});
}

/// Savers test whether a path starts with a scheme, and that is the one kind of pattern which is supported.
static Results lowerStaticRegexFullMatch(Node &node) {
  StringRef prefix = node.text("pattern");
  prefix.consume_front("^");
  if (!prefix.consume_back(".*") || prefix.find_first_of("\\^$.|?*+()[]{}") != StringRef::npos)
    return node.fail("the pattern '{0}' is not supported; only plain text followed by .* is",
                     node.text("pattern"));
  return node.emit
      .call("starts_with", {node.input(0), node.program.makeStrings(node.emit, prefix, {})},
            {{node.outputType(), node.input(0).shape()}}, {.isPure = true})
      .front();
}

/// It gives a sparse tensor: indices, values and the dense shape.
static Results lowerStringSplit(Node &node) {
  if (!node.hasRank(0, 1) || !node.hasRank(1, 0))
    return {};
  Emitter &emit = node.emit;
  ValueRange outputs = emit.callAllocating(
      "string_split", {node.input(0), node.input(1), emit.integer(node.integer("maxsplit"))},
      {RankedTensorType::get({ShapedType::kDynamic, 2}, node.outputType(0)),
       RankedTensorType::get(ShapedType::kDynamic, node.outputType(1))},
      {.isPure = true});
  Tensor indices = emit.wrap(outputs[0]);
  Size longest = maximum(indices.slice(1, 1, 1).reduceAll(Function::Max).toSizes().front(), -1) + 1;
  return {indices, emit.create<prim::ReshapeOp>(node.outputType(1), indices.size(0), outputs[1]),
          emit.fromSizes({node.input(0).count(), longest}, node.outputType(2), 2)};
}

ArrayRef<Lowering> getStringOverloads() {
  static constexpr Lowering kOps[] = {
      {"Add", lowerAdd}, {"AddV2", lowerAdd}, {"Equal", lowerEqual}, {"NotEqual", lowerNotEqual}};
  return kOps;
}

ArrayRef<Lowering> getStringOps() {
  static constexpr Lowering kOps[] = {
      {"ShardedFilename", lowerShardedFilename},
      {"StaticRegexFullMatch", lowerStaticRegexFullMatch},
      {"StringJoin", lowerStringJoin},
      {"StringSplitV2", lowerStringSplit},
  };
  return kOps;
}

} // namespace sluice::lower
