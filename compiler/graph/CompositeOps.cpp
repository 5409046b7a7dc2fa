// The part of the inliner that takes apart the nodes which TensorFlow's own rewriting makes of several.
#include "compiler/graph/Inliner.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

/// All nodes that switch on one index share its tests, so that their branches are seen to be the same.
Value Inliner::addIndexTest(NodeOp call, Value index, int32_t number) {
  Value &test = indexTests[{index, number}];
  if (!test) {
    Value beside = pass(call, "Identity", index).getDefiningOp<NodeOp>().getDone();
    test = add(call, "Equal", {index, addConstant(call, builder.getI32IntegerAttr(number), beside)}, {},
               UnrankedTensorType::get(builder.getI1Type()),
               {{"T", TypeAttr::get(builder.getI32Type())},
                {"incompatible_shape_error", builder.getBoolAttr(true)}})
               .getResult(0);
  }
  return test;
}

/// An index out of range takes the last output.
FailureOr<Inliner::Results> Inliner::expandSwitchN(const Call &call) {
  NodeOp node = call.node;
  if (call.inputs.size() != 2 || node.getOutputs().empty())
    return emitNodeError(node) << "it needs data, an index and outputs";
  Value rest = pass(node, "Identity", call.inputs[0], call.after);
  Results results{{}, rest.getDefiningOp<NodeOp>().getDone()};
  while (results.outputs.size() + 1 < node.getOutputs().size()) {
    NodeOp fork = addSwitch(node, rest,
                            addIndexTest(node, call.inputs[1], static_cast<int32_t>(results.outputs.size())));
    results.outputs.push_back(fork.getResult(1));
    rest = fork.getResult(0);
  }
  results.outputs.push_back(rest);
  return results;
}

FailureOr<Inliner::Results> Inliner::expandComposition(const Call &call) {
  NodeOp node = call.node;
  auto names = node.getSettings().getAs<ArrayAttr>("op_names");
  if (call.inputs.size() != 1 || node.getOutputs().size() != 1 || !names ||
      !llvm::all_of(names, llvm::IsaPred<StringAttr>))
    return emitNodeError(node) << "it needs one input, one output and op_names";
  auto last = pass(node, "Identity", call.inputs.front(), call.after).getDefiningOp<NodeOp>();
  for (StringRef op : names.getAsValueRange<StringAttr>()) {
    last = pass(node, op, last.getResult(0)).getDefiningOp<NodeOp>();
    if (!has(last, Trait::Elementwise))
      return emitNodeError(node) << "'" << op << "' is no element-wise op";
  }
  return Results{last.getOutputs(), last.getDone()};
}

} // namespace sluice::graph
