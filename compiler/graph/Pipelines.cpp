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

static FlatSymbolRefAttr findFunctionSetting(NodeOp node) {
  // The function of an unknown op may hold more ops that the error should list.
  if (!has(node, Trait::MakesDataset) && !has(node, Trait::Unsupported) && !isIterator(node) &&
      !isCustomGradient(node))
    return nullptr;
  for (StringRef name : {"f", "predicate", "dataset_factory"})
    if (auto function = node.getSettings().getAs<FlatSymbolRefAttr>(name))
      return function;
  return nullptr;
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
    if (FlatSymbolRefAttr name = findFunctionSetting(node); name && symbols.lookup(name.getValue()))
      symbols.lookup(name.getValue())->walk([&](NodeOp inner) { describeSource(inner, text); });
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

std::string getDatasetFunction(NodeOp node) {
  FlatSymbolRefAttr function = findFunctionSetting(node);
  return function ? ("<stage " + function.getValue() + ">").str() : "";
}

static ArrayAttr listNumbers(Builder &builder, size_t count) {
  return builder.getArrayAttr(llvm::map_to_vector(
      llvm::seq(count), [&](size_t index) -> Attribute { return builder.getStringAttr(Twine(index)); }));
}

LogicalResult addDatasetFunctions(SmallVector<OwningOpRef<FuncOp>> &entries, const SymbolTable &symbols) {
  llvm::StringSet<> added;
  for (size_t next = 0; next < entries.size(); ++next) {
    FuncOp entry = *entries[next];
    for (NodeOp node : entry.getOps<NodeOp>()) {
      std::string name = getDatasetFunction(node);
      if (name.empty() || !added.insert(name).second)
        continue;
      StringRef wanted = findFunctionSetting(node).getValue();
      auto source = wanted == kMainGraph ? nullptr : symbols.lookup<FuncOp>(wanted);
      if (!source)
        return emitNodeError(node) << "the file lacks the function '" << wanted << "'";
      FailureOr<OwningOpRef<FuncOp>> flattened = flattenFunction(symbols, source, name);
      if (failed(flattened))
        return failure();
      FuncOp copy = **flattened;
      if (isCustomGradient(node))
        refuseIdleGradients(copy);
      else
        dropIdleGradients(copy);
      Builder builder(copy.getContext());
      copy.setInputsAttr(listNumbers(builder, copy.getBody()->getNumArguments()));
      copy.setOutputsAttr(
          listNumbers(builder, cast<ReturnOp>(copy.getBody()->getTerminator()).getValues().size()));
      copy->setAttr(kDatasetFunctionAttribute, builder.getUnitAttr());
      entries.push_back(std::move(*flattened));
    }
  }
  return success();
}

} // namespace sluice::graph
