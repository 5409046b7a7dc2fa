#include "compiler/graph/prune/OpenCalls.h"

#include "compiler/graph/InnerNodes.h"
#include "compiler/graph/NodeOrder.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace sluice::graph {

/// Of several signatures that call one function, the request's other tensors tell which is meant.
static void keepRelated(SmallVector<InnerNode, 0> &candidates, RequestOp request,
                        const TensorLookup &lookup) {
  auto findAll = [&](ArrayAttr names) {
    SmallVector<Value> tokens;
    for (StringRef name : names.getAsValueRange<StringAttr>())
      if (NodeOp node = lookup.lookup(parseTensorName(name).node))
        tokens.push_back(node.getDone());
    return tokens;
  };
  auto narrow = [&](llvm::function_ref<bool(NodeOp)> isRelated) {
    auto related = llvm::filter_to_vector<0>(
        candidates, [&](const InnerNode &inner) { return isRelated(inner.calls.front()); });
    if (!related.empty())
      candidates = related;
  };
  DenseSet<Operation *> needed = findNeeded(findAll(request.getFetches()));
  narrow([&](NodeOp call) { return needed.contains(call); });
  SmallVector<Value> fed = findAll(request.getFeeds());
  narrow([&](NodeOp call) {
    DenseSet<Operation *> sources = findNeeded(call.getDone());
    return llvm::any_of(fed, [&](Value token) { return sources.contains(token.getDefiningOp()); });
  });
}

/// Adds the paths of the calls to open to `calls`. Null after an error.
static ArrayAttr completeNames(ArrayAttr names, RequestOp request, FuncOp graph, const SymbolTable &functions,
                               const TensorLookup &lookup, SmallVector<std::string> &calls) {
  SmallVector<Attribute> completed(names.getValue());
  for (Attribute &item : completed) {
    auto [name, port] = parseTensorName(cast<StringAttr>(item));
    SmallVector<InnerNode, 0> candidates;
    if (!lookup.lookup(name))
      candidates = findInnerNodes(graph, functions, name);
    if (candidates.empty())
      continue;
    keepRelated(candidates, request, lookup);
    // An initializer is given what is bound, although it seldom needs that.
    if (candidates.size() > 1 && !request.getInitializer()) {
      emitError(request.getLoc()) << "several nodes are called '" << name
                                  << "'; name one with its calls, such as '" << candidates[0].getPath()
                                  << "' or '" << candidates[1].getPath() << "'";
      return nullptr;
    }
    std::string path;
    for (NodeOp call : candidates.front().calls) {
      path += call.getName();
      calls.push_back(path);
      path += "/";
    }
    item = StringAttr::get(names.getContext(), candidates.front().getPath() + ":" + Twine(port));
  }
  return ArrayAttr::get(names.getContext(), completed);
}

LogicalResult openNamedCalls(ArrayRef<RequestOp> requests, FuncOp graph, const SymbolTable &functions,
                             TensorLookup &lookup) {
  SmallVector<std::string> calls;
  for (RequestOp request : requests) {
    ArrayAttr feeds = completeNames(request.getFeeds(), request, graph, functions, lookup, calls);
    ArrayAttr fetches = completeNames(request.getFetches(), request, graph, functions, lookup, calls);
    if (!feeds || !fetches)
      return failure();
    request.setFeedsAttr(feeds);
    request.setFetchesAttr(fetches);
  }
  return success(
      llvm::all_of(calls, [&](const std::string &call) { return succeeded(lookup.open(call, functions)); }));
}

} // namespace sluice::graph
