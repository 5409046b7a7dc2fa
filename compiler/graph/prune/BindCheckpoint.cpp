#include "compiler/graph/Flatten.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Tables.h"
#include "compiler/graph/TensorLookup.h"
#include "compiler/graph/Variables.h"
#include "compiler/graph/prune/FeedShapes.h"
#include "compiler/graph/prune/Partitions.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/Marks.h"
#include "dialects/graph/Nodes.h"
#include "runtime/formats/Slices.h"

using namespace mlir;
using namespace sluice::graph;

namespace sluice {

#define GEN_PASS_DEF_BINDCHECKPOINTPASS
#include "compiler/graph/Passes.h.inc"

namespace {
struct SavedKey {
  StringRef key;
  /// Empty for the whole tensor; else the text of a `SliceSpec`.
  StringRef slice;
};

struct RestoredVariable {
  NodeOp variable;
  SavedKey saved;
};
} // namespace

static std::optional<StringRef> getString(Value strings, unsigned index) {
  auto constant = dyn_cast_or_null<DenseStringElementsAttr>(getConstantValue(skipIdentities(strings)));
  if (!constant || index >= constant.getNumElements())
    return std::nullopt;
  return constant.getValues<StringRef>()[index];
}

/// What a restore op reads into `value`.
static std::optional<SavedKey> findSavedKey(Value value) {
  value = skipIdentities(value);
  auto restore = value.getDefiningOp<NodeOp>();
  if (!restore || !has(restore, Trait::ReadsCheckpoint) || restore.getInputs().size() < 2)
    return std::nullopt;
  unsigned port = cast<OpResult>(value).getResultNumber();
  std::optional<StringRef> key = getString(restore.getInputs()[1], port);
  std::optional<StringRef> slice =
      restore.getInputs().size() > 2 ? getString(restore.getInputs()[2], port) : "";
  return key && slice ? std::optional(SavedKey{*key, *slice}) : std::nullopt;
}

/// The variable that the node fills from a checkpoint, if it does.
static std::optional<RestoredVariable> findRestoredVariable(NodeOp node) {
  if (!replacesVariable(node) || node.getInputs().size() != 2)
    return std::nullopt;
  NodeOp variable = findVariable(node.getInputs()[0]);
  std::optional<SavedKey> saved = findSavedKey(node.getInputs()[1]);
  if (!variable || !saved)
    return std::nullopt;
  return RestoredVariable{variable, *saved};
}

static ElementsAttr cutOut(ElementsAttr whole, const runtime::Slice &slice, StringRef name) {
  auto type = RankedTensorType::get(ArrayRef(slice.sizes, slice.rank), whole.getElementType());
  ConstantBytes source = getBytes(whole);
  if (source.splat)
    return makeSplatConstant(type, source.bytes);
  int64_t width = getElementBytes(type.getElementType());
  auto bytes = std::make_shared<std::vector<char>>(type.getNumElements() * width);
  slice.copyFromWhole(source.bytes.data(), bytes->data(), width);
  return makeConstant(type, *bytes, bytes, name);
}

static std::string describe(TensorType type) {
  return describeElement(type.getElementType()) + (type.hasRank() ? describeShape(type.getShape()) : "");
}

/// A key that the checkpoint lacks is no error here, since no entry may need the variable.
static LogicalResult bind(NodeOp variable, SavedKey saved, CheckpointOp checkpoint, SymbolTable &symbols) {
  VariableOp declared = declareVariable(variable, symbols);
  declared.setKey(saved.key);
  declared.setOptional(false);
  auto value = checkpoint.getTensors().getAs<ElementsAttr>(saved.key);
  if (!saved.slice.empty()) {
    runtime::SliceSpec spec;
    if (!spec.parse(saved.slice) || !getDType(declared.getType().getElementType()) ||
        (value &&
         (!hasBytes(value) || value.getShapedType().getShape() != ArrayRef(spec.wholeShape, spec.rank))))
      return emitNodeError(variable) << "the checkpoint's '" << saved.key << "' has no slice '" << saved.slice
                                     << "'";
    TensorType part =
        mergeShapes(declared.getType(), declared.getType().clone(ArrayRef(spec.sizes, spec.rank)));
    if (!part)
      return emitNodeError(variable) << "it does not have the shape of its slice '" << saved.slice << "'";
    declared.setType(part);
    SmallVector<int64_t> partition(ArrayRef(spec.wholeShape, spec.rank));
    llvm::append_range(partition, ArrayRef(spec.starts, spec.rank));
    declared.setPartition(partition);
    value = value ? cutOut(value, spec.getSlice(), variable.getName()) : nullptr;
  }
  if (!value)
    return success();
  auto found = cast<TensorType>(value.getType());
  if (found.getElementType() != declared.getType().getElementType() ||
      !mergeShapes(declared.getType(), found))
    return emitNodeError(variable) << "it is " << describe(declared.getType()) << ", but the checkpoint's '"
                                   << saved.key << "' is " << describe(found)
                                   << "; the checkpoint belongs to another graph";
  declared.setValueAttr(value);
  return success();
}

/// Adds the key of the table that the node fills from a checkpoint, if it does.
static void addTableKey(NodeOp node, llvm::StringMap<std::string> &keys) {
  if (!llvm::is_contained({"LookupTableImport", "LookupTableImportV2"}, node.getOp()) ||
      node.getInputs().size() != 3)
    return;
  auto table = skipIdentities(node.getInputs()[0]).getDefiningOp<NodeOp>();
  std::optional<SavedKey> saved = findSavedKey(node.getInputs()[1]);
  if (table && saved && saved->key.consume_back("-keys"))
    keys[getVariableSymbol(table)] = saved->key;
}

/// A Keras 3 model restores a copy of each variable, and its functions read the original, which only
/// `model.export` restores too. All that links the two in the graph is the copy's initializer. The result is
/// by the copies' symbols.
static llvm::StringMap<NodeOp> findOriginals(NodeOp restore) {
  llvm::StringMap<NodeOp> originals;
  if (!has(restore, Trait::Calls))
    return originals;
  for (NodeOp assign : restore->getBlock()->getOps<NodeOp>()) {
    if (assign.getOp() != "AssignVariableOp" || assign.getInputs().size() != 2)
      continue;
    NodeOp copy = findVariable(assign.getInputs()[0]);
    auto read = assign.getInputs()[1].getDefiningOp<NodeOp>();
    if (!copy || !read || read.getOp() != "ReadVariableOp" || read.getInputs().size() != 1)
      continue;
    if (NodeOp original = findVariable(read.getInputs()[0]))
      originals[getVariableSymbol(copy)] = original;
  }
  return originals;
}

/// `symbolsByKey` has the symbol of each variable that the saver restores. See `kSavedAsSetting`.
static void replaceStandIns(Block &graph, const llvm::StringMap<std::string> &symbolsByKey) {
  llvm::StringMap<NodeOp> variables;
  for (NodeOp node : graph.getOps<NodeOp>()) {
    StringRef key = getTextSetting(node, kSavedAsSetting);
    if (isVariable(node) && key.empty())
      variables[getVariableSymbol(node)] = node;
    else if (NodeOp variable = key.empty() ? nullptr : variables.lookup(symbolsByKey.lookup(key)))
      node.getResult(0).replaceAllUsesWith(variable.getResult(0));
  }
}

static LogicalResult bindBySaver(NodeOp restore, CheckpointOp checkpoint, SymbolTable &symbols) {
  FailureOr<OwningOpRef<FuncOp>> flattened = flatten(symbols, {.targets = {restore.getDone()}}, "restore");
  if (failed(flattened))
    return failure();
  llvm::StringMap<std::string> tableKeys;
  llvm::StringMap<std::string> symbolsByKey;
  llvm::StringMap<NodeOp> originals = findOriginals(restore);
  for (NodeOp node : (*flattened)->getOps<NodeOp>()) {
    addTableKey(node, tableKeys);
    std::optional<RestoredVariable> restored = findRestoredVariable(node);
    if (!restored)
      continue;
    NodeOp variable = restored->variable;
    NodeOp original = originals.lookup(getVariableSymbol(variable));
    if (original && !llvm::is_contained(original->getUsers(), restore))
      variable = original;
    else if (original)
      declareVariable(variable, symbols)
          ->setDiscardableAttr(kCopyOfAttribute,
                               StringAttr::get(restore.getContext(), getVariableSymbol(original)));
    if (failed(bind(variable, restored->saved, checkpoint, symbols)))
      return failure();
    symbolsByKey[restored->saved.key] = getVariableSymbol(variable);
  }
  replaceStandIns(*restore->getBlock(), symbolsByKey);
  return bindTables(cast<ModuleOp>(symbols.getOp()), tableKeys, checkpoint);
}

/// A GraphDef does not say which node restores it, but it may hold its saver's nodes. The result is by the
/// variables' symbols, and has only keys that the checkpoint holds.
static llvm::StringMap<SavedKey> findRestoredKeys(FuncOp graph, DictionaryAttr tensors) {
  llvm::StringMap<SavedKey> keys;
  for (NodeOp node : graph.getOps<NodeOp>()) {
    std::optional<RestoredVariable> restored = findRestoredVariable(node);
    if (restored && tensors.contains(restored->saved.key))
      keys.try_emplace(getVariableSymbol(restored->variable), restored->saved);
  }
  return keys;
}

static LogicalResult bindByName(FuncOp graph, CheckpointOp checkpoint, SymbolTable &symbols) {
  DictionaryAttr tensors = checkpoint.getTensors();
  auto variables = llvm::filter_to_vector(graph.getOps<NodeOp>(), isVariable);
  auto bindIfEmpty = [&](NodeOp node, SavedKey saved) {
    return declareVariable(node, symbols).getValue() ? success() : bind(node, saved, checkpoint, symbols);
  };
  // Of several nodes for one variable, the one that the checkpoint knows counts.
  for (NodeOp node : variables)
    if (failed(bindIfEmpty(node, {.key = node.getName()})))
      return failure();
  if (!tensors.empty()) {
    llvm::StringMap<SavedKey> restored = findRestoredKeys(graph, tensors);
    for (NodeOp node : variables)
      if (auto saved = restored.find(getVariableSymbol(node));
          saved != restored.end() && failed(bindIfEmpty(node, saved->second)))
        return failure();
    for (const Partition &part : findPartitions(variables, tensors))
      if (failed(bindIfEmpty(part.variable, {part.key, part.slice})))
        return failure();
  }
  // Only a checkpoint can tell which variables are local, and so never saved.
  for (NodeOp node : variables) {
    VariableOp declared = declareVariable(node, symbols);
    declared.setOptional(!tensors.empty() && !declared.getValue());
  }
  return bindTables(cast<ModuleOp>(symbols.getOp()), {}, checkpoint);
}

namespace {
struct BindCheckpointPass : impl::BindCheckpointPassBase<BindCheckpointPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    auto graph = symbols.lookup<FuncOp>(kMainGraph);
    if (!graph)
      return;
    for (CheckpointOp checkpoint : llvm::to_vector(getOperation().getOps<CheckpointOp>())) {
      NodeOp restore = TensorLookup(graph).lookup(checkpoint.getRestore().value_or(""));
      if (failed(restore ? bindBySaver(restore, checkpoint, symbols)
                         : bindByName(graph, checkpoint, symbols)))
        return signalPassFailure();
      checkpoint.erase();
    }
  }
};
} // namespace

} // namespace sluice
