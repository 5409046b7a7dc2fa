#include "compiler/graph/Pipelines.h"

#include "compiler/graph/CustomGradients.h"
#include "compiler/graph/Flatten.h"
#include "compiler/graph/NodeOrder.h"
#include "compiler/graph/Variables.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace sluice::graph {

static constexpr StringLiteral kFingerprintSetting = "_pipelines";

/// The functions that the node's lowering calls.
static SmallVector<FlatSymbolRefAttr> listFunctionSettings(NodeOp node) {
  SmallVector<FlatSymbolRefAttr> functions;
  // The function of an unknown op may hold more ops that the error should list.
  if (has(node, Trait::MakesDataset) || has(node, Trait::AppliesFunctions) || has(node, Trait::Unsupported) ||
      isIterator(node) || isCustomGradient(node))
    for (NamedAttribute setting : node.getSettings())
      if (auto function = dyn_cast<FlatSymbolRefAttr>(setting.getValue());
          function && function.getValue() != "<none>")
        functions.push_back(function);
  return functions;
}

/// The names of files, and the sizes of arrays, tell one data set from another.
static void describeSource(NodeOp node, std::string &text) {
  ElementsAttr value = node.getOutputs().empty() ? nullptr : getConstantValue(node.getResult(0));
  if (auto strings = dyn_cast_or_null<DenseStringElementsAttr>(value))
    text += llvm::join(strings.getRawStringData(), "\n");
  if (value && value.getShapedType().getRank() > 0)
    text += "[" + std::to_string(value.getNumElements()) + "]";
  // A place within a round is of no use without the elements that have been kept on the way there.
  if (node.getOp() == "CacheDataset" || node.getOp() == "CacheDatasetV2")
    text += "cache";
}

void markPipelines(FuncOp graph, SymbolTable &symbols) {
  SmallVector<Value> roots;
  for (NodeOp node : graph.getOps<NodeOp>())
    if (enqueues(node) || findDequeuedInput(node) || isIterator(node) || node.getOp() == "MakeIterator")
      roots.push_back(node.getDone());
  DenseSet<Operation *> needed = findNeeded(roots);
  auto nodes =
      llvm::filter_to_vector(graph.getOps<NodeOp>(), [&](NodeOp node) { return needed.contains(node); });
  std::string text;
  for (NodeOp node : nodes) {
    describeSource(node, text);
    for (FlatSymbolRefAttr name : listFunctionSettings(node))
      if (Operation *function = symbols.lookup(name.getValue()))
        function->walk([&](NodeOp inner) { describeSource(inner, text); });
  }
  auto fingerprint =
      StringAttr::get(graph.getContext(), llvm::utohexstr(llvm::xxh3_64bits(text) >> 32, true, 8));
  for (NodeOp node : nodes) {
    if (!isQueue(node) && !isReader(node) && !isIterator(node) && !isVariable(node))
      continue;
    addSetting(node, kFingerprintSetting, fingerprint);
    // The count of epochs is a variable that no saver knows.
    if (VariableOp variable = isVariable(node) ? declareVariable(node, symbols) : nullptr;
        variable && variable.getOptional() && isa<IntegerType>(variable.getType().getElementType()) &&
        node.getName().ends_with("epochs"))
      variable.setKey(getDataKey(node, node.getName()));
  }
}

std::string getDataKey(NodeOp resource, const Twine &name) {
  return (kOwnKeyPrefix + "data/" + getTextSetting(resource, kFingerprintSetting) + "/" + name).str();
}

LogicalResult markRunner(FuncOp entry, NodeOp queue) {
  if (queue && !isQueue(queue))
    return emitNodeError(queue) << "a queue runner fills it, but it is no queue that Sluice supports";
  if (queue)
    entry->setAttr(kFillsAttribute, StringAttr::get(entry.getContext(), getVariableSymbol(queue)));
  return success(queue != nullptr);
}

static std::string getStageName(FlatSymbolRefAttr function) {
  return ("<stage " + function.getValue() + ">").str();
}

std::string getDatasetFunction(NodeOp node, StringRef setting) {
  auto function = node.getSettings().getAs<FlatSymbolRefAttr>(setting);
  if (SmallVector<FlatSymbolRefAttr> all = listFunctionSettings(node); setting.empty() && !all.empty())
    function = all.front();
  return function ? getStageName(function) : "";
}

static ArrayAttr listNumbers(Builder &builder, size_t count) {
  return builder.getArrayAttr(llvm::map_to_vector(
      llvm::seq(count), [&](size_t index) -> Attribute { return builder.getStringAttr(Twine(index)); }));
}

/// A data set that a function is given is a window. A node stands for it, as for any other data set.
static void addWindowNodes(FuncOp function, bool returnsDataset) {
  auto takesDataset = [&](Operation *user) {
    auto node = dyn_cast<NodeOp>(user);
    if (!node)
      return returnsDataset;
    return (has(node, Trait::MakesDataset) && !node.getSettings().contains("Toutput_types")) ||
           has(node, Trait::RunsDataset);
  };
  for (Operation *user : llvm::to_vector(llvm::make_pointer_range(*function.getBody()))) {
    for (OpOperand &use : user->getOpOperands()) {
      Value window = use.get();
      if (!isa<TensorType>(window.getType()) || !isa<VariantType>(getElement(window)) ||
          !takesDataset(user) || !isa<BlockArgument>(skipIdentities(window)))
        continue;
      OpBuilder builder(user);
      use.set(createNode(builder, user->getLoc(), "_WindowElements", "window", use.get(), {},
                         window.getType(), {})
                  .getResult(0));
    }
  }
}

static FailureOr<OwningOpRef<FuncOp>> makeStage(NodeOp node, FlatSymbolRefAttr function,
                                                const SymbolTable &symbols) {
  auto source = function.getValue() == kMainGraph ? nullptr : symbols.lookup<FuncOp>(function.getValue());
  if (!source)
    return emitNodeError(node) << "the file lacks the function '" << function.getValue() << "'";
  FailureOr<OwningOpRef<FuncOp>> flattened = flattenFunction(symbols, source, getStageName(function));
  if (failed(flattened))
    return failure();
  FuncOp copy = **flattened;
  if (isCustomGradient(node))
    refuseIdleGradients(copy);
  else
    dropIdleGradients(copy);
  addWindowNodes(copy, has(node, Trait::FlattensDatasets));
  Builder builder(copy.getContext());
  copy.setInputsAttr(listNumbers(builder, copy.getBody()->getNumArguments()));
  copy.setOutputsAttr(
      listNumbers(builder, cast<ReturnOp>(copy.getBody()->getTerminator()).getValues().size()));
  copy->setAttr(kDatasetFunctionAttribute, builder.getUnitAttr());
  return flattened;
}

LogicalResult addDatasetFunctions(SmallVector<OwningOpRef<FuncOp>> &entries, const SymbolTable &symbols) {
  DenseSet<Attribute> added;
  for (size_t next = 0; next < entries.size(); ++next) {
    FuncOp entry = *entries[next];
    for (NodeOp node : entry.getOps<NodeOp>()) {
      for (FlatSymbolRefAttr function : listFunctionSettings(node)) {
        if (!added.insert(function).second)
          continue;
        FailureOr<OwningOpRef<FuncOp>> stage = makeStage(node, function, symbols);
        if (failed(stage))
          return failure();
        entries.push_back(std::move(*stage));
      }
    }
  }
  return success();
}

} // namespace sluice::graph
