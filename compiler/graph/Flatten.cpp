#include "compiler/graph/Flatten.h"

#include "compiler/graph/Inliner.h"
#include "compiler/graph/NodeOrder.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace sluice::graph {

static FailureOr<OwningOpRef<FuncOp>> copyCut(const SymbolTable &functions, FuncOp graph, const Cut &cut,
                                              StringRef name, ArrayRef<Location> caller) {
  OpBuilder builder(graph.getContext());
  Location location = NameLoc::get(builder.getStringAttr(name));
  OwningOpRef<FuncOp> function = FuncOp::create(builder, location, name, nullptr, nullptr, false, nullptr);
  Block *body = builder.createBlock(&function->getRegion());

  IRMapping mapping;
  DenseSet<Value> stops;
  for (Value feed : cut.feeds) {
    stops.insert(feed);
    mapping.map(feed, body->addArgument(feed.getType(), feed.getLoc()));
    // A fed placeholder never runs, so nothing waits for it. Nor does a function wait for a node that is cut
    // off.
    if (auto node = feed.getDefiningOp<NodeOp>();
        node && (isPlaceholder(node) || isa<CallSiteLoc>(node.getLoc()))) {
      stops.insert(node.getDone());
      mapping.map(node.getDone(), Value());
    }
  }
  SmallVector<Value> roots = cut.fetches;
  roots.append(cut.targets);
  FailureOr<SmallVector<NodeOp>> nodes = orderNodes(graph, roots, stops);
  if (failed(nodes) || failed(Inliner(functions, body, caller).copyNodes(*nodes, {}, mapping)))
    return failure();
  ReturnOp::create(builder, location, mapValues(cut.fetches, mapping), mapValues(cut.targets, mapping));
  eraseUnneeded(*function);
  return function;
}

FailureOr<OwningOpRef<FuncOp>> flatten(const SymbolTable &functions, const Cut &cut, StringRef name) {
  return copyCut(functions, functions.lookup<FuncOp>(kMainGraph), cut, name, {});
}

FailureOr<OwningOpRef<FuncOp>> flattenFunction(const SymbolTable &functions, FuncOp source, StringRef name) {
  auto end = cast<ReturnOp>(source.getBody()->getTerminator());
  Cut whole{llvm::to_vector_of<Value>(source.getBody()->getArguments()), end.getValues(), end.getAfter()};
  Location caller = NameLoc::get(source.getSymNameAttr());
  return copyCut(functions, source, whole, name, caller);
}

} // namespace sluice::graph
