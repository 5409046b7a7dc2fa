#include "compiler/graph/Flatten.h"

#include "compiler/graph/NodeOrder.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace sluice::graph {

static constexpr size_t kDeepestCalls = 200;
static constexpr int64_t kMostNodes = 5'000'000;

namespace {
class Inliner {
public:
  Inliner(const SymbolTable &functions, Block *body)
      : functions(functions), builder(OpBuilder::atBlockEnd(body)) {}

  /// Nodes without inputs of their own wait for `after`. A token that maps to null is dropped.
  LogicalResult copyNodes(ArrayRef<NodeOp> nodes, ValueRange after, IRMapping &mapping);

private:
  FuncOp getCallee(NodeOp node) const;
  LogicalResult inlineCall(NodeOp call, FuncOp callee, ValueRange after, IRMapping &mapping);
  Value waitFor(Value value, ValueRange after, NodeOp call);

  const SymbolTable &functions;
  OpBuilder builder;
  SmallVector<FuncOp> callStack;
  int64_t copied = 0;
};
} // namespace

static SmallVector<Value> mapValues(ValueRange values, const IRMapping &mapping) {
  SmallVector<Value> mapped;
  for (Value value : values)
    if (Value copy = mapping.contains(value) ? mapping.lookupOrNull(value) : value)
      mapped.push_back(copy);
  return mapped;
}

FuncOp Inliner::getCallee(NodeOp node) const {
  StringRef name = node.getOp();
  if (name == "PartitionedCall" || name == "StatefulPartitionedCall")
    if (auto callee = node.getSettings().getAs<FlatSymbolRefAttr>("f"))
      name = callee.getValue();
  return name == kMainGraph ? nullptr : functions.lookup<FuncOp>(name);
}

Value Inliner::waitFor(Value value, ValueRange after, NodeOp call) {
  if (after.empty())
    return value;
  DictionaryAttr settings =
      builder.getDictionaryAttr(builder.getNamedAttr("T", TypeAttr::get(getElement(value))));
  return NodeOp::create(builder, call.getLoc(), value.getType(), call.getDone().getType(), "Identity",
                        call.getName(), value, after, settings)
      .getOutputs()
      .front();
}

LogicalResult Inliner::inlineCall(NodeOp call, FuncOp callee, ValueRange after, IRMapping &mapping) {
  auto results = cast<ReturnOp>(callee.getBody()->getTerminator());
  if (llvm::is_contained(callStack, callee))
    return emitNodeError(call) << "the function '" << callee.getName()
                               << "' calls itself, which is not supported";
  if (callStack.size() == kDeepestCalls)
    return emitNodeError(call) << "calls are nested more than " << kDeepestCalls << " deep";
  if (call.getInputs().size() != callee.getBody()->getNumArguments() ||
      call.getOutputs().size() != results.getValues().size())
    return emitNodeError(call) << "its inputs and outputs do not match the function '" << callee.getName()
                               << "'";
  FailureOr<SmallVector<NodeOp>> nodes = orderNodes(callee, results->getOperands());
  if (failed(nodes))
    return failure();

  IRMapping inner;
  for (auto [argument, input] : llvm::zip_equal(callee.getBody()->getArguments(), call.getInputs()))
    inner.map(argument, waitFor(mapping.lookupOrDefault(input), after, call));
  callStack.push_back(callee);
  if (failed(copyNodes(*nodes, after, inner)))
    return failure();
  callStack.pop_back();

  // Whatever uses a result, or waits for the call, comes after the call's effects.
  SmallVector<Value> effects = mapValues(results.getAfter(), inner);
  llvm::append_range(effects, after);
  auto end = NodeOp::create(builder, call.getLoc(), TypeRange(), call.getDone().getType(), "NoOp",
                            call.getName(), ValueRange(), effects, builder.getDictionaryAttr({}));
  mapping.map(call.getDone(), end.getDone());
  for (auto [output, result] : llvm::zip_equal(call.getOutputs(), results.getValues())) {
    Value value = inner.lookup(result);
    if (!mapping.contains(output))
      mapping.map(output, effects.empty() ? value : waitFor(value, end.getDone(), call));
  }
  return success();
}

LogicalResult Inliner::copyNodes(ArrayRef<NodeOp> nodes, ValueRange after, IRMapping &mapping) {
  Operation *previous = builder.getBlock()->empty() ? nullptr : &builder.getBlock()->back();
  bool hasLoop = false;
  for (NodeOp node : nodes) {
    if (++copied > kMostNodes)
      return emitNodeError(node) << "inlining calls gives more than " << kMostNodes << " nodes";
    hasLoop |= node.getOp().ends_with("NextIteration");
    SmallVector<Value> controls =
        mapValues(node.getInputs().empty() && node.getAfter().empty() ? after : node.getAfter(), mapping);
    if (FuncOp callee = getCallee(node)) {
      if (failed(inlineCall(node, callee, controls, mapping)))
        return failure();
      continue;
    }
    auto copy = NodeOp::create(builder, node.getLoc(), node.getOutputs().getTypes(), node.getDone().getType(),
                               node.getOpAttr(), node.getNameAttr(), mapValues(node.getInputs(), mapping),
                               controls, node.getSettings());
    // A fed output keeps its mapping, even if the node runs for another one.
    for (auto [original, result] : llvm::zip_equal(node->getResults(), copy->getResults()))
      if (!mapping.contains(original))
        mapping.map(original, result);
  }
  // Back edges still point into the original.
  for (Operation *op = hasLoop ? &builder.getBlock()->back() : previous; op != previous;
       op = op->getPrevNode())
    op->setOperands(mapValues(op->getOperands(), mapping));
  return success();
}

FailureOr<OwningOpRef<FuncOp>> flatten(const SymbolTable &functions, const Cut &cut, StringRef name) {
  auto graph = functions.lookup<FuncOp>(kMainGraph);
  OpBuilder builder(graph.getContext());
  Location location = NameLoc::get(builder.getStringAttr(name));
  OwningOpRef<FuncOp> function = FuncOp::create(builder, location, name, nullptr, nullptr);
  Block *body = builder.createBlock(&function->getRegion());

  IRMapping mapping;
  DenseSet<Value> stops;
  for (Value feed : cut.feeds) {
    stops.insert(feed);
    mapping.map(feed, body->addArgument(feed.getType(), feed.getLoc()));
    // A fed placeholder never runs, so nothing waits for it.
    if (auto node = feed.getDefiningOp<NodeOp>(); isPlaceholder(node)) {
      stops.insert(node.getDone());
      mapping.map(node.getDone(), Value());
    }
  }
  SmallVector<Value> roots = cut.fetches;
  roots.append(cut.targets);
  FailureOr<SmallVector<NodeOp>> nodes = orderNodes(graph, roots, stops);
  if (failed(nodes) || failed(Inliner(functions, body).copyNodes(*nodes, {}, mapping)))
    return failure();
  ReturnOp::create(builder, location, mapValues(cut.fetches, mapping), mapValues(cut.targets, mapping));
  eraseUnneeded(*function);
  return function;
}

} // namespace sluice::graph
