// The part of the inliner that expands the ops which take functions as attributes.
#include "compiler/graph/Inliner.h"
#include "dialects/graph/Nodes.h"

using namespace mlir;

namespace sluice::graph {

static Type getUnranked(Value value) { return UnrankedTensorType::get(getElement(value)); }

static NamedAttribute getTypeSetting(Value value) { return {"T", TypeAttr::get(getElement(value))}; }

static Value getDone(Value output) { return output.getDefiningOp<NodeOp>().getDone(); }

Value Inliner::addConstant(NodeOp call, TypedAttr value, ValueRange after) {
  return createConstant(builder, locate(call.getLoc()), call.getName(), makeScalar(value), after)
      .getResult(0);
}

Value Inliner::toBool(NodeOp call, Value value, ValueRange after) {
  return add(call, "ToBool", value, after, UnrankedTensorType::get(builder.getI1Type()),
             getTypeSetting(value))
      .getResult(0);
}

NodeOp Inliner::addSwitch(NodeOp call, Value data, Value condition) {
  return add(call, "Switch", {data, condition}, {}, {getUnranked(data), getUnranked(data)},
             getTypeSetting(data));
}

NodeOp Inliner::addMerge(NodeOp call, Value first, Value second) {
  return add(call, "Merge", {first, second}, {},
             {getUnranked(first), UnrankedTensorType::get(builder.getI32Type())},
             {getTypeSetting(first), {"N", builder.getI64IntegerAttr(2)}});
}

/// `branch` adds the nodes of one side, which wait for a token that is live only on that side.
FailureOr<Inliner::Results>
Inliner::expandChoice(const Call &call, Value condition, ValueRange after,
                      llvm::function_ref<FailureOr<Results>(bool, Value)> branch) {
  NodeOp fork = addSwitch(call.node, condition, condition);
  Values sides[2];
  for (bool isTrue : {true, false}) {
    Value pivot = pass(call.node, "Identity", fork.getResult(isTrue ? 1 : 0), after);
    FailureOr<Results> results = branch(isTrue, getDone(pivot));
    if (failed(results))
      return failure();
    Values &side = sides[isTrue ? 0 : 1] = results->outputs;
    side.push_back(pass(call.node, "Identity", pivot, results->done));
  }
  Results results;
  for (auto [first, second] : llvm::zip_equal(sides[0], sides[1]))
    results.outputs.push_back(addMerge(call.node, first, second).getResult(0));
  results.done = getDone(results.outputs.pop_back_val());
  return results;
}

FailureOr<Inliner::Results> Inliner::expandIf(const Call &call) {
  NodeOp node = call.node;
  return expandChoice(call, toBool(node, call.inputs.front(), call.after), {}, [&](bool isTrue, Value pivot) {
    return inlineFunction(node, node.getSettings().get(isTrue ? "then_branch" : "else_branch"),
                          ArrayRef(call.inputs).drop_front(), pivot, node.getOutputs().size());
  });
}

/// Halves the branches, so that many of them do not nest deeply. As an unsigned number, an index out of range
/// takes the last.
FailureOr<Inliner::Results> Inliner::expandCases(const Call &call, ArrayRef<Attribute> branches,
                                                 int32_t firstIndex, ValueRange after) {
  NodeOp node = call.node;
  if (branches.size() == 1)
    return inlineFunction(node, branches.front(), ArrayRef(call.inputs).drop_front(), after,
                          node.getOutputs().size());
  Type number = builder.getIntegerType(32, /*isSigned=*/false);
  auto half = static_cast<int32_t>(branches.size() / 2);
  Value index = add(node, "Cast", call.inputs.front(), after, UnrankedTensorType::get(number),
                    {{"SrcT", TypeAttr::get(builder.getI32Type())},
                     {"DstT", TypeAttr::get(number)},
                     {"Truncate", builder.getBoolAttr(false)}})
                    .getResult(0);
  Value limit = addConstant(node, IntegerAttr::get(number, firstIndex + half), after);
  Value isLow = add(node, "Less", {index, limit}, {}, UnrankedTensorType::get(builder.getI1Type()),
                    getTypeSetting(index))
                    .getResult(0);
  return expandChoice(call, isLow, {}, [&](bool isTrue, Value pivot) {
    return isTrue ? expandCases(call, branches.take_front(half), firstIndex, pivot)
                  : expandCases(call, branches.drop_front(half), firstIndex + half, pivot);
  });
}

/// One more variable, which comes first, stands for the loop's effects. The others stay only if they are
/// needed.
FailureOr<Inliner::Results> Inliner::expandWhile(const Call &call) {
  NodeOp node = call.node;
  if (node.getOutputs().size() != call.inputs.size())
    return emitNodeError(node) << "it must have as many outputs as inputs";
  Values initial = {addConstant(node, builder.getBoolAttr(true), call.after)};
  llvm::append_range(initial, call.inputs);
  StringAttr frame = builder.getStringAttr(getNodePath(initial.front().getDefiningOp<NodeOp>()));
  for (Value &value : initial)
    value = add(node, "Enter", value, call.after, getUnranked(value),
                {getTypeSetting(value), {"frame_name", frame}, {"is_constant", builder.getBoolAttr(false)}})
                .getResult(0);
  auto variables =
      llvm::map_to_vector(initial, [&](Value value) { return addMerge(node, value, value).getResult(0); });

  FailureOr<Results> test = inlineFunction(node, node.getSettings().get("cond"),
                                           ArrayRef(variables).drop_front(), getDone(variables.front()), 1);
  if (failed(test))
    return failure();
  Value condition = toBool(node, test->outputs.front(), test->done);
  auto forks = llvm::map_to_vector(variables, [&](Value value) { return addSwitch(node, value, condition); });
  auto current = llvm::map_to_vector(forks, [](NodeOp fork) -> Value { return fork.getResult(1); });
  Value pivot = pass(node, "Identity", current.front());
  FailureOr<Results> next =
      inlineFunction(node, node.getSettings().get("body"), ArrayRef(current).drop_front(), getDone(pivot),
                     call.inputs.size());
  if (failed(next))
    return failure();
  next->outputs.insert(next->outputs.begin(), pivot);

  Results results;
  for (auto [variable, fork, value] : llvm::zip_equal(variables, forks, next->outputs)) {
    NodeOp backEdge = add(node, "NextIteration", value, next->done, getUnranked(value),
                          {getTypeSetting(value), {kSequentialSetting, builder.getBoolAttr(true)}});
    variable.getDefiningOp()->setOperand(1, backEdge.getResult(0));
    results.outputs.push_back(pass(node, "Exit", fork.getResult(0)));
  }
  results.done = getDone(results.outputs.front());
  results.outputs.erase(results.outputs.begin());
  return results;
}

/// It takes a function's inputs and the gradients of its outputs, as that function's own gradient does.
FailureOr<Inliner::Results> Inliner::expandGradient(const Call &call) {
  NodeOp node = call.node;
  Attribute name = node.getSettings().get("f");
  FailureOr<FuncOp> function = findFunction(node, name);
  if (failed(function))
    return failure();
  size_t count = node.getOutputs().size();
  if (FlatSymbolRefAttr gradient = function->getGradientAttr())
    return inlineFunction(node, gradient, call.inputs, call.after, count);
  if (count > call.inputs.size())
    return emitNodeError(node) << "it has more outputs than inputs";

  auto xs = llvm::map_to_vector(ArrayRef(call.inputs).take_front(count), [&](Value x) -> Value {
    return add(node, "_Watch", x, call.after, getUnranked(x), getTypeSetting(x)).getResult(0);
  });
  ArrayRef<Value> dys = ArrayRef(call.inputs).drop_front(count);
  FailureOr<Results> forward = inlineFunction(node, name, xs, call.after, dys.size());
  if (failed(forward))
    return failure();
  auto listTypes = [&](ArrayRef<Value> values) {
    return builder.getTypeArrayAttr(llvm::map_to_vector(values, getElement));
  };
  NodeOp gradient = add(
      node, "_Gradient", llvm::to_vector_of<Value>(llvm::concat<const Value>(forward->outputs, dys, xs)), {},
      node.getOutputs().getTypes(), {{"Ty", listTypes(dys)}, {"Tx", listTypes(xs)}, {"Tdx", listTypes(xs)}});
  return Results{gradient.getOutputs(), gradient.getDone()};
}

} // namespace sluice::graph
