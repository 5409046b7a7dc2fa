#include "compiler/graph/CustomGradients.h"
#include "compiler/graph/Flatten.h"
#include "compiler/graph/NodeOrder.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Pipelines.h"
#include "compiler/graph/Variables.h"
#include "compiler/graph/prune/CarryState.h"
#include "compiler/graph/prune/CutChecks.h"
#include "compiler/graph/prune/FeedShapes.h"
#include "compiler/graph/prune/OpenCalls.h"
#include "compiler/graph/training/Trainable.h"
#include "compiler/graph/training/Training.h"
#include "compiler/graph/training/TrainingMode.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"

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

static void bindInputs(FuncOp entry, DictionaryAttr bound) {
  Block *body = entry.getBody();
  OpBuilder builder = OpBuilder::atBlockBegin(body);
  SmallVector<Attribute> kept;
  for (StringAttr input : entry.getInputsAttr().getAsRange<StringAttr>()) {
    auto value = bound.getAs<ElementsAttr>(input);
    if (!value) {
      kept.push_back(input);
      continue;
    }
    BlockArgument argument = body->getArgument(kept.size());
    if (!argument.use_empty()) {
      NodeOp constant = createConstant(builder, argument.getLoc(), input, value);
      if (isa<StringType>(value.getElementType()))
        addSetting(constant, kBoundSetting, builder.getBoolAttr(true));
      argument.replaceAllUsesWith(constant.getResult(0));
    }
    body->eraseArgument(kept.size());
  }
  entry.setInputsAttr(builder.getArrayAttr(kept));
}

/// Feeding a tensor inside a signature's function may leave some of the signature's own inputs idle.
static void dropReplacedInputs(FuncOp entry, RequestOp request, const Cut &cut) {
  auto isInner = [](Value feed) { return isa<CallSiteLoc>(feed.getLoc()); };
  if (llvm::none_of(cut.feeds, isInner))
    return;
  SmallVector<Attribute> inputs(entry.getInputsAttr().getValue());
  for (auto [key, tensor] : llvm::zip_equal(request.getInputs(), cut.feeds)) {
    auto *input = llvm::find(inputs, key);
    bool isSignatures = !isInner(tensor) && parseTensorName(cast<StringAttr>(key)).node !=
                                                tensor.getDefiningOp<NodeOp>().getName();
    if (isSignatures && input != inputs.end() &&
        entry.getBody()->getArgument(input - inputs.begin()).use_empty()) {
      entry.getBody()->eraseArgument(input - inputs.begin());
      inputs.erase(input);
    }
  }
  entry.setInputsAttr(ArrayAttr::get(entry.getContext(), inputs));
}

static FailureOr<OwningOpRef<FuncOp>> makeEntry(RequestOp request, SymbolTable &symbols,
                                                const TensorLookup &lookup, SignatureTable &signatures) {
  FailureOr<Cut> cut = resolveNames(request, lookup);
  if (failed(cut) || failed(checkFeeds(*cut)))
    return failure();
  NamedTensors named(request, lookup);
  Cut wider = *cut;
  if (failed(named.addFetches(wider)))
    return failure();
  if (DictionaryAttr training = request.getTrainingAttr(); training && training.contains("optimizer"))
    addStatisticUpdates(symbols, lookup, training.getAs<ArrayAttr>("updates"), wider);
  FailureOr<OwningOpRef<FuncOp>> flattened = flatten(symbols, wider, request.getName());
  if (failed(flattened))
    return failure();
  FuncOp entry = **flattened;
  named.takeFetches(entry);
  LogicalResult result = success();
  for (auto [name, feed, argument, shape] :
       llvm::zip_equal(request.getInputs().getAsValueRange<StringAttr>(), cut->feeds,
                       entry.getBody()->getArguments(), request.getShapes().getAsValueRange<TypeAttr>())) {
    if (TensorType type = inferFeedType(name, feed, argument, cast<TensorType>(shape), signatures))
      argument.setType(type);
    else
      result = failure();
  }
  entry.setInputsAttr(request.getInputs());
  entry.setOutputsAttr(request.getOutputs());
  entry.setInitializer(request.getInitializer());
  if (failed(result) || failed(checkFedRefs(entry, signatures)) ||
      failed(addGradientsAndTraining(entry, request, named, symbols, signatures)) ||
      (request.getState() && failed(carryState(entry, request.getStateAttr(), symbols))))
    return failure();
  if (request.getBound())
    bindInputs(entry, request.getBoundAttr());
  dropIdleGradients(entry);
  eraseUnneeded(entry);
  dropReplacedInputs(entry, request, *cut);
  if (request.getFills() && failed(markRunner(entry, lookup.findNode(*request.getFills(), request.getLoc()))))
    return failure();
  warnOfPrunedAssignments(request.getName(), *cut, signatures);
  return flattened;
}

static bool takesGradients(ModuleOp module) {
  auto asks = [](RequestOp request) { return request.getGradients() || request.getTraining(); };
  auto findAsker = [](NodeOp node) {
    return node.getOp() == "SymbolicGradient" ? WalkResult::interrupt() : WalkResult::advance();
  };
  return llvm::any_of(module.getOps<RequestOp>(), asks) || module.walk(findAsker).wasInterrupted();
}

namespace {
struct PrunePass : impl::PrunePassBase<PrunePass> {
  using PrunePassBase::PrunePassBase;

  LogicalResult prepareGradients(SymbolTable &symbols, SignatureTable &signatures) {
    SmallVector<llvm::GlobPattern, 0> plain;
    for (const std::string &text : plainGradients)
      if (llvm::Error error = llvm::GlobPattern::create(text).moveInto(plain.emplace_back()))
        return emitError(getOperation().getLoc())
               << "--plain-gradient '" << text << "': " << toString(std::move(error));
    if (takesGradients(getOperation()))
      addCustomGradients(symbols, signatures, plain);
    getOperation()->removeAttr(kHeldGradientsAttribute);
    return success();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTable symbols(module);
    auto graph = symbols.lookup<FuncOp>(kMainGraph);
    if (!graph)
      return;
    SignatureTable signatures(&getContext());
    for (RequestOp request : module.getOps<RequestOp>())
      if (request.getTraining() &&
          failed(prepareVariables(graph, request.getTrainingAttr(), symbols, signatures)))
        return signalPassFailure();
    markPipelines(graph, symbols);
    if (failed(prepareGradients(symbols, signatures)))
      return signalPassFailure();
    TensorLookup lookup(graph);
    if (failed(openNamedCalls(llvm::to_vector(module.getOps<RequestOp>()), graph, symbols, lookup)))
      return signalPassFailure();
    SmallVector<OwningOpRef<FuncOp>> entries;
    for (RequestOp request : llvm::make_early_inc_range(module.getOps<RequestOp>())) {
      FailureOr<OwningOpRef<FuncOp>> entry = makeEntry(request, symbols, lookup, signatures);
      if (succeeded(entry))
        entries.push_back(std::move(*entry));
      else
        signalPassFailure();
      request.erase();
    }
    if (failed(addDatasetFunctions(entries, symbols)))
      return signalPassFailure();

    for (FuncOp function : llvm::make_early_inc_range(module.getOps<FuncOp>()))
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
