// Ops that read files, and those that a saver writes and reads checkpoints with.
#include "compiler/lower/ops/state/Files.h"

#include "compiler/graph/TextSources.h"
#include "compiler/graph/Variables.h"
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/text/Strings.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/Nodes.h"
#include "runtime/formats/Slices.h"

using namespace mlir;

namespace sluice::lower {

Tensor listFolders(State &state, graph::NodeOp node) {
  SmallVector<StringRef> names;
  if (auto folders = node.getSettings().getAs<ArrayAttr>(graph::kFoldersSetting)) {
    llvm::append_range(names, folders.getAsValueRange<StringAttr>());
    // No file lies in a folder without a name.
    if (names.empty())
      names.emplace_back("");
  }
  return state.program.makeStrings(state.emit, names, std::ssize(names));
}

/// Null after an error.
static Tensor getPath(Node &node, size_t input) {
  node.emit.require(isEqual(node.input(input).count(), 1), "it needs one path, not {}",
                    node.input(input).count());
  return node.emit.hasFailed() ? Tensor() : node.input(input).reshape({});
}

/// The name may pass through a variable, so the program compares it with those of all assets.
Tensor readFile(Node &node, size_t input) {
  Tensor path = getPath(node, input);
  if (!path)
    return {};
  SmallVector<StringRef> names;
  SmallVector<std::string> contents;
  std::optional<StringRef> known = node.program.findText(path);
  if (auto assets = node.program.source->getAttrOfType<DictionaryAttr>(graph::kAssetsAttribute)) {
    for (NamedAttribute asset : assets) {
      auto bytes = dyn_cast<ElementsAttr>(asset.getValue());
      if (bytes && hasBytes(bytes) && known.value_or(asset.getName()) == asset.getName()) {
        names.push_back(asset.getName());
        contents.push_back(copyBytes(bytes));
      }
    }
  }
  int64_t count = std::ssize(names);
  return node.emit
      .call("read_file",
            {path, node.program.makeStrings(node.emit, names, count),
             node.program.makeStrings(node.emit, llvm::to_vector_of<StringRef>(contents), count),
             listFolders(node.state, node.op)},
            {{path.element(), {}}})
      .front();
}

static Results lowerReadFile(Node &node) { return readFile(node, 0); }

/// The prefix, the keys, the slices and the folders. Empty after an error.
static SmallVector<Tensor> getKeys(Node &node, size_t count) {
  SmallVector<Tensor> inputs = {getPath(node, 0)};
  for (size_t input : {1, 2}) {
    node.emit.requireEqual(node.input(input).count(), static_cast<int64_t>(count),
                           "the numbers of keys, slices and tensors");
    inputs.push_back(node.input(input));
  }
  inputs.push_back(listFolders(node.state, node.op));
  return node.emit.hasFailed() ? SmallVector<Tensor>() : inputs;
}

static Results lowerSave(Node &node) {
  SmallVector<Tensor> inputs = getKeys(node, node.inputs().size() - 3);
  llvm::append_range(inputs, node.inputs().drop_front(3));
  if (!node.emit.hasFailed())
    node.emit.call("save", inputs, {});
  return {};
}

/// The shape of the variable that a restored tensor is assigned to.
static std::optional<SmallVector<int64_t>> findTargetShape(Node &node, Value restored) {
  for (OpOperand &use : restored.getUses()) {
    auto user = dyn_cast<graph::NodeOp>(use.getOwner());
    if (user && graph::isIdentity(user))
      if (std::optional<SmallVector<int64_t>> shape =
              findTargetShape(node, user.getResult(use.getOperandNumber())))
        return shape;
    if (!user || !has(user, Trait::Assigns) || use.getOperandNumber() != 1)
      continue;
    graph::NodeOp declaration = graph::findVariable(user.getInputs().front());
    Object *variable =
        declaration ? node.program.facts.findObject(graph::getVariableSymbol(declaration)) : nullptr;
    if (TensorType declared = declaration ? graph::getShapeSetting(declaration, "shape") : nullptr;
        !variable && declared && declared.hasRank())
      return llvm::to_vector(declared.getShape());
    if (variable) {
      variable->isUsed = true;
      return variable->shape;
    }
  }
  return std::nullopt;
}

/// The file does not say what shapes it restores. The slice does, or the variable, or the checkpoint at hand.
static std::optional<SmallVector<int64_t>> findRestoredShape(Node &node, unsigned index) {
  runtime::SliceSpec spec;
  if (StringRef slice = node.program.findText(node.input(2), index).value_or("");
      !slice.empty() && spec.parse(slice))
    return SmallVector<int64_t>(ArrayRef(spec.sizes, spec.rank));
  Value restored = node.op->getResult(index);
  if (std::optional<SmallVector<int64_t>> shape = findTargetShape(node, restored))
    return shape;
  std::optional<StringRef> key = node.program.findText(node.input(1), index);
  for (const SavedTensor &saved : getSavedTensors(node.program.source))
    if (saved.key == key)
      return SmallVector<int64_t>(saved.shape.size(), ShapedType::kDynamic);
  return std::nullopt;
}

/// Only the tensors that the entry uses are read.
static Results lowerRestore(Node &node) {
  SmallVector<Tensor> inputs = getKeys(node, node.outputs.size());
  if (inputs.empty())
    return {};
  Shape used;
  SmallVector<Type> types;
  for (OpResult output : node.op->getResults().drop_back()) {
    if (output.use_empty())
      continue;
    std::optional<SmallVector<int64_t>> shape = findRestoredShape(node, output.getResultNumber());
    if (!shape)
      return node.fail("nothing tells the rank of its output {0}; give a --checkpoint that holds it",
                       output.getResultNumber());
    used.push_back(output.getResultNumber());
    types.push_back(RankedTensorType::get(*shape, node.outputType(output.getResultNumber())));
  }
  Tensor positions = node.emit.fromSizes(used, node.emit.builder.getI64Type(), std::ssize(used));
  for (Tensor &list : MutableArrayRef(inputs).slice(1, 2))
    list = list.reshape(list.count()).gather(positions, 0);
  Results results(node.outputs.size());
  for (auto [position, value] : llvm::zip_equal(used, node.emit.callAllocating("restore", inputs, types)))
    results[position.getStatic()] = node.emit.wrap(value);
  return results;
}

static Results lowerMergeCheckpoints(Node &node) {
  if (Tensor target = getPath(node, 1))
    node.emit.call("merge_checkpoints",
                   {node.input(0), target, node.emit.integer(node.flag("delete_old_dirs") ? 1 : 0),
                    node.emit.integer(node.flag("allow_missing_files") ? 1 : 0),
                    listFolders(node.state, node.op)},
                   {});
  return {};
}

ArrayRef<OpRecord> getFileOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"MergeV2Checkpoints", lowerMergeCheckpoints, WritesCheckpoint},
      {"ReadFile", lowerReadFile, takesRanks(0) | readsFilesIn(0)},
      {"RestoreV2", lowerRestore, ReadsCheckpoint | readsFilesIn(0) | Housekeeping},
      {"SaveV2", lowerSave, WritesCheckpoint | Housekeeping},
  };
  return kOps;
}

} // namespace sluice::lower
