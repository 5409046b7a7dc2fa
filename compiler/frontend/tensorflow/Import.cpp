#include "compiler/frontend/tensorflow/Import.h"

#include "compiler/frontend/stablehlo/Calls.h"
#include "compiler/frontend/tensorflow/Attributes.h"
#include "compiler/frontend/tensorflow/Checkpoint.h"
#include "compiler/frontend/tensorflow/Collections.h"
#include "compiler/frontend/tensorflow/Functions.h"
#include "compiler/frontend/tensorflow/HeldGradients.h"
#include "compiler/frontend/tensorflow/OtherFiles.h"
#include "compiler/frontend/tensorflow/Protobuf.h"
#include "compiler/frontend/tensorflow/Replacing.h"
#include "compiler/frontend/tensorflow/SavedFunctions.h"
#include "compiler/support/Files.h"
#include "dialects/common/Warnings.h"
#include "dialects/common/Weights.h"
#include "dialects/graph/DataTypes.h"
#include "dialects/graph/Nodes.h"

#include "mlir/IR/Builders.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace sluice {

static constexpr StringLiteral kInitSignature = "__saved_model_init_op";
static constexpr StringLiteral kTrainSignature = "__saved_model_train_op";

/// A sparse or composite tensor becomes a port for each of its parts.
static void importPort(const std::string &key, const schema::Signature::TensorInfo &info,
                       MLIRContext *context, std::vector<SignaturePort> &ports) {
  if (info.has_coo_sparse()) {
    auto ofRank = [&](size_t rank) {
      return graph::getShapeType(context, SmallVector<int64_t>(rank, ShapedType::kDynamic));
    };
    ports.push_back({key + ".indices", info.coo_sparse().indices_tensor_name(), ofRank(2)});
    ports.push_back({key + ".values", info.coo_sparse().values_tensor_name(), ofRank(1)});
    ports.push_back({key + ".dense_shape", info.coo_sparse().dense_shape_tensor_name(), ofRank(1)});
  } else if (info.has_composite_tensor()) {
    for (auto [index, part] : llvm::enumerate(info.composite_tensor().components()))
      importPort(key + "." + std::to_string(index), part, context, ports);
  } else {
    ports.push_back({key, info.name(),
                     info.has_tensor_shape() ? importShape(info.tensor_shape(), context)
                                             : graph::getShapeType(context, std::nullopt)});
  }
}

static std::vector<SignaturePort>
importPorts(const google::protobuf::RepeatedPtrField<schema::Signature::Port> &ports, MLIRContext *context) {
  std::vector<SignaturePort> imported;
  for (const schema::Signature::Port &port : ports)
    importPort(port.key(), port.value(), context, imported);
  for (auto [position, port] : llvm::enumerate(imported))
    port.position = position;
  std::ranges::sort(imported, std::less(), &SignaturePort::key);
  return imported;
}

static std::vector<ModelSignature> importSignatures(const schema::MetaGraph &meta, MLIRContext *context) {
  std::vector<ModelSignature> signatures;
  for (const schema::MetaGraph::NamedSignature &signature : meta.signature_def())
    if (signature.key() != kInitSignature && signature.key() != kTrainSignature)
      signatures.push_back({signature.key(), importPorts(signature.value().inputs(), context),
                            importPorts(signature.value().outputs(), context)});
  std::ranges::sort(signatures, std::less(), &ModelSignature::key);
  return signatures;
}

/// TensorFlow has kept such nodes in several places over time. The first of `places` that has any counts.
static std::vector<std::string> findMarked(const schema::MetaGraph &meta, ArrayRef<StringRef> places) {
  for (StringRef key : places) {
    for (const schema::MetaGraph::NamedSignature &signature : meta.signature_def())
      if (signature.key() == key && key.starts_with("__") && !signature.value().outputs().empty())
        return {signature.value().outputs(0).value().name()};
    for (const schema::MetaGraph::NamedCollection &collection : meta.collection_def())
      if (const auto &nodes = collection.value().node_list().value(); collection.key() == key)
        return {nodes.begin(), nodes.end()};
  }
  return {};
}

static std::optional<CheckpointFiles> findOwnCheckpoint(const ModelFile &file, MLIRContext *context) {
  if (file.format == ModelFormat::SavedModel) {
    std::string prefix = joinPath(llvm::sys::path::parent_path(file.path), "variables/variables");
    return llvm::expectedToOptional(findCheckpoint(prefix));
  }
  if (file.format != ModelFormat::MetaGraph || !StringRef(file.path).ends_with(".meta"))
    return std::nullopt;
  std::optional<CheckpointFiles> files = llvm::expectedToOptional(findCheckpoint(file.path));
  if (files)
    emitRemark(UnknownLoc::get(context)) << "using the checkpoint beside it; --checkpoint chooses another";
  return files;
}

static llvm::Error importCheckpoint(const ModelFile &file, StringRef path, ImportedModel &model) {
  OpBuilder builder = OpBuilder::atBlockBegin(model.module->getBody());
  std::optional<CheckpointFiles> files;
  if (path.empty())
    files = findOwnCheckpoint(file, builder.getContext());
  else if (llvm::Error error = findCheckpoint(path).moveInto(files))
    return error;
  // Without a checkpoint, the saver still says what the variables' keys are.
  Checkpoint checkpoint{.values = builder.getDictionaryAttr({})};
  if (files) {
    if (llvm::Error error =
            readCheckpoint(*files, builder.getContext(), model.filesRead).moveInto(checkpoint))
      return error;
    model.checkpoint = files->tables.empty() ? files->prefix : files->tables.front();
  }
  StringRef restore = graph::parseTensorName(file.meta.saver_def().restore_op_name()).node;
  graph::CheckpointOp::create(builder, builder.getUnknownLoc(), checkpoint.values,
                              restore.empty() ? nullptr : builder.getStringAttr(restore));
  setSavedTensors(*model.module, checkpoint.saved);
  return llvm::Error::success();
}

/// TensorFlow 1 kept the list in a collection.
static std::vector<schema::Asset> listAssets(const schema::MetaGraph &meta) {
  std::vector<schema::Asset> assets(meta.asset_file_def().begin(), meta.asset_file_def().end());
  for (const schema::MetaGraph::NamedCollection &collection : meta.collection_def())
    for (const schema::MetaGraph::Any &item : collection.value().any_list().value())
      if (schema::Asset asset; collection.key() == "saved_model_assets" && parseBinary(item.value(), asset))
        assets.push_back(asset);
  return assets;
}

static void importAssets(const ModelFile &file, ImportedModel &model) {
  MLIRContext *context = model.module->getContext();
  NamedAttrList contents;
  for (const schema::Asset &asset : listAssets(file.meta)) {
    // Only the base name counts, so that a model cannot take in a file from elsewhere.
    std::string name = joinPath("assets", llvm::sys::path::filename(asset.filename()));
    std::string path = joinPath(llvm::sys::path::parent_path(file.path), name);
    model.assets.emplace_back(asset.tensor_info().name(), name);
    llvm::Expected<MappedFile> content = mapBeside(path, file.path);
    if (!content) {
      warn(UnknownLoc::get(context), "missing-asset")
          << toString(content.takeError()) << "; the program will look for " << name << " when it needs it";
      contents.set(name, UnitAttr::get(context));
      continue;
    }
    if (llvm::Error doubt = refuseStandIn(path))
      warn(UnknownLoc::get(context), "doubtful-asset") << toString(std::move(doubt));
    model.filesRead.push_back(path);
    contents.set(name, makeByteConstant(context, (*content)->getBuffer(), *content, name));
  }
  if (!contents.empty())
    model.module.get()->setAttr(graph::kAssetsAttribute, contents.getDictionary(context));
}

static void importDevices(const google::protobuf::RepeatedPtrField<schema::Node> &nodes,
                          ImportedModel &model) {
  for (const schema::Node &node : nodes) {
    if (node.name().empty())
      continue;
    if (!node.device().empty())
      model.devices.try_emplace(node.name(), node.device());
    for (const schema::Node::Attr &attribute : node.attr())
      for (StringRef group : attribute.value().list().s())
        if (attribute.key() == "_class" && group.consume_front("loc:@"))
          model.colocations[node.name()].push_back(group.str());
  }
}

llvm::Expected<ImportedModel> importGraph(ModelFile file, const ModelSource &source, MLIRContext *context) {
  context->loadDialect<graph::GraphDialect>();
  if (file.meta.has_object_graph_def()) {
    std::vector<ModelSignature> own = importSignatures(file.meta, context);
    auto isMissing = [&](const std::string &key) {
      return std::ranges::count(own, key, &ModelSignature::key) == 0;
    };
    if (own.empty() || llvm::any_of(source.signatures, isMissing))
      addFunctionSignatures(file.meta);
    nameCompositeInputs(file.meta);
  }
  ImportedModel model{.format = getName(file.format),
                      .isSelfContained = file.format == ModelFormat::SavedModel,
                      .isText = file.isText,
                      .tags = file.tags,
                      .tagSets = file.tagSets,
                      .module = ModuleOp::create(UnknownLoc::get(context)),
                      .signatures = importSignatures(file.meta, context),
                      .trainOps =
                          findMarked(file.meta, {kTrainSignature, "saved_model_train_op", "train_op"}),
                      .losses = findMarked(file.meta, {"losses"}),
                      .updates = findMarked(file.meta, {"update_ops"}),
                      .filesRead = {file.path}};
  importCollections(file.meta, model);
  importDevices(file.meta.graph_def().node(), model);
  for (const schema::Function &function : file.meta.graph_def().library().function())
    importDevices(function.node_def(), model);
  if (file.format == ModelFormat::SavedModel) {
    model.initializers = findMarked(file.meta, {kInitSignature, "saved_model_main_op", "legacy_init_op"});
    importAssets(file, model);
  }
  if (llvm::Error error = importFunctions(file.meta, *model.module))
    return makeError("{0}: {1}", file.path, toString(std::move(error)));
  stablehlo::importCalledModules(*model.module);
  importHeldGradients(file.meta, *model.module);
  if (llvm::Error error = importCheckpoint(file, source.checkpoint, model))
    return error;
  return model;
}

namespace {
struct TensorFlowFrontend : Frontend {
  /// A protocol buffer has no mark to go by. So this frontend takes what no other does, and if that is no
  /// graph, it tells the user what it is.
  bool recognizes(StringRef) const override { return true; }

  llvm::Expected<ImportedModel> import(const ModelSource &source, MLIRContext *context) const override {
    llvm::Expected<ModelFile> file = readModelFile(source.path, source.tags);
    return file ? importGraph(std::move(*file), source, context) : file.takeError();
  }

  llvm::Expected<std::string> replaceConstants(const ImportedModel &model, DictionaryAttr values,
                                               llvm::StringSet<> &replaced) const override {
    return replaceGraphConstants(model, values, replaced);
  }
};
} // namespace

const Frontend &getTensorFlowFrontend() {
  static const TensorFlowFrontend kFrontend;
  return kFrontend;
}

} // namespace sluice
