#include "compiler/graph/Inliner.h"

#include "compiler/graph/Frames.h"
#include "compiler/graph/NodeOrder.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace sluice::graph {

static constexpr size_t kDeepestCalls = 200;
static constexpr int64_t kMostNodes = 5'000'000;

static LogicalResult refuseSize(NodeOp node) {
  return emitNodeError(node) << "with its calls inlined, the entry has more than " << kMostNodes << " nodes";
}

SmallVector<Value> mapValues(ValueRange values, const IRMapping &mapping) {
  SmallVector<Value> mapped;
  for (Value value : values)
    if (Value copy = mapping.contains(value) ? mapping.lookupOrNull(value) : value)
      mapped.push_back(copy);
  return mapped;
}

Location Inliner::locate(Location original) const {
  return callSites.empty() ? original : CallSiteLoc::get(original, callSites.back());
}

NodeOp Inliner::add(NodeOp call, StringRef op, ValueRange inputs, ValueRange after, TypeRange outputs,
                    ArrayRef<NamedAttribute> settings) {
  return createNode(builder, locate(call.getLoc()), op, getAddedName(call), inputs, after, outputs, settings);
}

Value Inliner::pass(NodeOp call, StringRef op, Value input, ValueRange after) {
  return createUnaryNode(builder, locate(call.getLoc()), op, getAddedName(call), input, after).getResult(0);
}

NodeOp Inliner::copy(NodeOp node, ValueRange inputs, ValueRange after) {
  NamedAttrList settings(node.getSettings());
  if (isUnderXla)
    settings.set(kXlaMark, builder.getBoolAttr(true));
  NodeOp result = createNode(builder, locate(node.getLoc()), node.getOp(), node.getName(), inputs, after,
                             node.getOutputs().getTypes(), settings);
  // Each call of a function has loops of its own.
  if (isOp(node, "Enter") && !callSites.empty()) {
    std::string calls = StringRef(getNodePath(result)).drop_back(node.getName().size()).str();
    settings.set("frame_name", builder.getStringAttr(calls + getTextSetting(node, "frame_name")));
    result.setSettingsAttr(settings.getDictionary(builder.getContext()));
  }
  return result;
}

/// `If` for `StatelessIf`, `XlaIf` and `_If`, and so on.
static StringRef getPlainForm(StringRef op) {
  for (StringRef prefix : {"Stateless", "Xla", "_"})
    op.consume_front(prefix);
  return op;
}

bool Inliner::isCall(NodeOp node) const {
  StringRef op = node.getOp();
  if (op != kMainGraph && functions.lookup<FuncOp>(op))
    return true;
  return has(node, Trait::Calls) ||
         llvm::is_contained<StringRef>(
             {"If", "Case", "While", "SymbolicGradient", "SwitchN", "UnaryOpsComposition"}, getPlainForm(op));
}

FailureOr<FuncOp> Inliner::findFunction(NodeOp call, Attribute name) const {
  auto symbol = dyn_cast_or_null<FlatSymbolRefAttr>(name);
  auto function =
      symbol && symbol.getValue() != kMainGraph ? functions.lookup<FuncOp>(symbol.getValue()) : nullptr;
  if (!function)
    return emitNodeError(call) << "the file lacks the function '" << (symbol ? symbol.getValue() : "") << "'";
  return function;
}

/// It stops at the limits, which inlining reports.
int64_t Inliner::countNodes(FuncOp function, size_t depth) {
  if (!function || depth > kDeepestCalls || !nodeCounts.try_emplace(function, 0).second)
    return nodeCounts.lookup(function);
  int64_t count = 0;
  auto addCallee = [&](StringRef name) {
    count = std::min(count + countNodes(functions.lookup<FuncOp>(name), depth + 1), kMostNodes);
  };
  for (NodeOp node : function.getOps<NodeOp>()) {
    ++count;
    if (!isCall(node))
      continue;
    addCallee(node.getOp());
    node.getSettings().walk([&](FlatSymbolRefAttr callee) { addCallee(callee.getValue()); });
  }
  return nodeCounts[function] = count;
}

FailureOr<Inliner::Results> Inliner::inlineFunction(NodeOp call, Attribute name, ValueRange inputs,
                                                    ValueRange after, std::optional<size_t> outputCount) {
  FailureOr<FuncOp> callee = findFunction(call, name);
  if (failed(callee))
    return failure();
  llvm::SaveAndRestore entersXla(isUnderXla, isUnderXla || (*callee)->hasAttr(kXlaMark) ||
                                                 call.getSettings().contains(kXlaMark));
  if (!isUnderXla)
    callee = implementations.choose(*callee);
  Block *body = callee->getBody();
  auto end = cast<ReturnOp>(body->getTerminator());
  if (llvm::is_contained(callStack, *callee))
    return emitNodeError(call) << "the function '" << callee->getName()
                               << "' calls itself, which is not supported";
  if (callStack.size() == kDeepestCalls)
    return emitNodeError(call) << "calls are nested more than " << kDeepestCalls << " deep";
  if (copied + countNodes(*callee, callStack.size()) > kMostNodes)
    return refuseSize(call);
  if (inputs.size() != body->getNumArguments() ||
      outputCount.value_or(end.getValues().size()) != end.getValues().size())
    return emitNodeError(call) << "its inputs and outputs do not match the function '" << callee->getName()
                               << "'";
  FailureOr<SmallVector<NodeOp>> nodes = orderNodes(*callee, end->getOperands());
  if (failed(nodes))
    return failure();

  IRMapping inner;
  for (auto [argument, input] : llvm::zip_equal(body->getArguments(), inputs))
    inner.map(argument, after.empty() ? input : pass(call, "Identity", input, after));
  callStack.push_back(*callee);
  if (failed(copyNodes(*nodes, after, inner)))
    return failure();
  callStack.pop_back();

  // Whatever uses a result, or waits for the call, comes after the call's effects.
  Values effects = mapValues(end.getAfter(), inner);
  bool hasEffects = !effects.empty();
  llvm::append_range(effects, after);
  Results results{mapValues(end.getValues(), inner), add(call, "NoOp", {}, effects, {}).getDone()};
  if (hasEffects)
    for (Value &output : results.outputs)
      output = pass(call, "Identity", output, results.done);
  return results;
}

FailureOr<Inliner::Results> Inliner::expand(const Call &call) {
  NodeOp node = call.node;
  callSites.push_back(locate(node.getLoc()));
  llvm::scope_exit leave([&] { callSites.pop_back(); });
  StringRef op = node.getOp();
  Attribute name = FlatSymbolRefAttr::get(node.getOpAttr());
  if (!functions.lookup<FuncOp>(op)) {
    name = node.getSettings().get("f");
    op = getPlainForm(op);
    if (op == "While")
      return expandWhile(call);
    if (op == "SymbolicGradient")
      return expandGradient(call);
    if (op == "SwitchN")
      return expandSwitchN(call);
    if (op == "UnaryOpsComposition")
      return expandComposition(call);
    auto branches = node.getSettings().getAs<ArrayAttr>("branches");
    if ((op == "If" || op == "Case") &&
        (call.inputs.empty() || (op == "Case" && (!branches || branches.empty()))))
      return emitNodeError(node) << "it needs an input that chooses, and branches to choose from";
    if (op == "If" || op == "Case")
      return op == "If" ? expandIf(call) : expandCases(call, branches.getValue(), 0, call.after);
  }
  return inlineFunction(node, name, call.inputs, call.after, node.getOutputs().size());
}

FailureOr<Inliner::Results> Inliner::openCall(NodeOp call) {
  opensOneCall = true;
  builder.setInsertionPoint(call);
  FailureOr<Results> results = expand({call, call.getInputs(), call.getAfter()});
  // Each output gets a tensor of its own, so that feeding one leaves the others.
  for (Value &output : succeeded(results) ? MutableArrayRef(results->outputs) : MutableArrayRef<Value>())
    output = pass(call, "Identity", output);
  return results;
}

LogicalResult Inliner::copyNodes(ArrayRef<NodeOp> nodes, ValueRange after, IRMapping &mapping) {
  // The nodes that may be dead, or in a loop, because of this function's own control flow.
  DenseSet<Operation *> conditional;
  SmallVector<NodeOp> loopMerges;
  for (NodeOp node : nodes) {
    if (++copied > kMostNodes)
      return refuseSize(node);
    if (isOp(node, "Switch") || isOp(node, "_SwitchN") || isOp(node, "Enter") ||
        llvm::any_of(node->getOperands(),
                     [&](Value input) { return conditional.contains(input.getDefiningOp()); }))
      conditional.insert(node);
    Call call{node, mapValues(node.getInputs(), mapping), mapValues(node.getAfter(), mapping)};
    bool calls = isCall(node) && !opensOneCall;
    // Below this function's own control flow, a call has what it must wait for in its inputs.
    if (isCall(node) ? !conditional.contains(node) : node->getNumOperands() == 0)
      llvm::append_range(call.after, after);

    Values results;
    if (calls) {
      // All of the callee must be dead, or repeated, along with any input.
      for (Value input : conditional.contains(node) ? call.inputs : Values())
        call.after.push_back(
            createUnaryNode(builder, locate(node.getLoc()), "Identity", node.getName(), input).getDone());
      FailureOr<Results> expanded = expand(call);
      if (failed(expanded))
        return failure();
      results = expanded->outputs;
      results.push_back(expanded->done);
    } else {
      NodeOp result = copy(node, call.inputs, call.after);
      results = result->getResults();
      if (isLoopMerge(node))
        loopMerges.push_back(result);
    }
    // A fed output keeps its mapping, even if the node runs for another one.
    for (auto [original, result] : llvm::zip_equal(node->getResults(), results))
      if (!mapping.contains(original))
        mapping.map(original, result);
  }
  // Back edges still point into the original.
  for (NodeOp merge : loopMerges)
    merge.getInputsMutable().assign(mapValues(merge.getInputs(), mapping));
  return success();
}

} // namespace sluice::graph
