#include "compiler/graph/FeedShapes.h"
#include "compiler/graph/Flatten.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/TensorLookup.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace sluice::graph;

namespace sluice {

#define GEN_PASS_DEF_PRUNEPASS
#include "compiler/graph/Passes.h.inc"

static FailureOr<Cut> resolveNames(RequestOp request, const TensorLookup &lookup) {
  Cut cut;
  for (StringRef name : request.getFeeds().getAsValueRange<StringAttr>()) {
    Value feed = lookup.findTensor(name, request.getLoc());
    if (feed && llvm::is_contained(cut.feeds, feed))
      return emitError(request.getLoc())
             << "entry '" << request.getName() << "' feeds '" << name << "' twice";
    cut.feeds.push_back(feed);
  }
  for (StringRef name : request.getFetches().getAsValueRange<StringAttr>())
    cut.fetches.push_back(lookup.findTensor(name, request.getLoc()));
  for (StringRef name : request.getTargets().getAsValueRange<StringAttr>()) {
    NodeOp target = lookup.findNode(name, request.getLoc());
    cut.targets.push_back(target ? target.getDone() : Value());
  }
  if (llvm::is_contained(llvm::concat<Value>(cut.feeds, cut.fetches, cut.targets), Value()))
    return failure();
  return cut;
}

static FailureOr<OwningOpRef<FuncOp>> makeEntry(RequestOp request, const SymbolTable &symbols,
                                                const TensorLookup &lookup) {
  FailureOr<Cut> cut = resolveNames(request, lookup);
  if (failed(cut))
    return failure();
  FailureOr<OwningOpRef<FuncOp>> flattened = flatten(symbols, *cut, request.getName());
  if (failed(flattened))
    return failure();
  FuncOp entry = **flattened;
  LogicalResult result = success();
  for (auto [name, feed, argument, shape] :
       llvm::zip_equal(request.getInputs().getAsValueRange<StringAttr>(), cut->feeds,
                       entry.getBody()->getArguments(), request.getShapes().getAsValueRange<TypeAttr>())) {
    if (TensorType type = inferFeedType(name, feed, argument, cast<TensorType>(shape)))
      argument.setType(type);
    else
      result = failure();
  }
  entry.setInputsAttr(request.getInputs());
  entry.setOutputsAttr(request.getOutputs());
  entry.setInitializer(request.getInitializer());
  if (failed(result))
    return failure();
  return flattened;
}

/// The functions that the entries still name, in ops such as `While`, and those that they name in turn.
static llvm::SetVector<Operation *> findNamedFunctions(ArrayRef<OwningOpRef<FuncOp>> entries,
                                                       const SymbolTable &symbols) {
  llvm::SetVector<Operation *> named;
  auto visit = [&](FuncOp function) {
    auto add = [&](StringRef name) {
      if (auto callee = symbols.lookup<FuncOp>(name))
        named.insert(callee);
    };
    for (NodeOp node : function.getOps<NodeOp>()) {
      add(node.getOp());
      node.getSettings().walk([&](FlatSymbolRefAttr callee) { add(callee.getValue()); });
    }
  };
  for (const OwningOpRef<FuncOp> &entry : entries)
    visit(*entry);
  for (size_t next = 0; next < named.size();) // The list grows meanwhile.
    visit(cast<FuncOp>(named[next++]));
  return named;
}

namespace {
struct PrunePass : impl::PrunePassBase<PrunePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    auto graph = symbols.lookup<FuncOp>(kMainGraph);
    if (!graph)
      return;
    TensorLookup lookup(graph);
    SmallVector<OwningOpRef<FuncOp>> entries;
    for (RequestOp request : llvm::make_early_inc_range(module.getOps<RequestOp>())) {
      FailureOr<OwningOpRef<FuncOp>> entry = makeEntry(request, symbols, lookup);
      if (succeeded(entry))
        entries.push_back(std::move(*entry));
      else
        signalPassFailure();
      request.erase();
    }

    llvm::SetVector<Operation *> kept = findNamedFunctions(entries, symbols);
    for (FuncOp function : llvm::make_early_inc_range(module.getOps<FuncOp>()))
      if (!kept.contains(function))
        symbols.erase(function);
    for (OwningOpRef<FuncOp> &entry : entries) {
      if (Operation *other = symbols.lookup(entry->getName())) {
        emitError(other->getLoc()) << "the name '" << entry->getName()
                                   << "' is taken; give the entry another";
        return signalPassFailure();
      }
      symbols.insert(entry.release());
    }
  }
};
} // namespace

} // namespace sluice
