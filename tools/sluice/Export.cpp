#include "tools/sluice/Export.h"

#include "compiler/frontend/Frontend.h"
#include "compiler/frontend/tensorflow/Formats.h"
#include "compiler/graph/Passes.h"
#include "compiler/graph/Variables.h"
#include "compiler/graph/training/Trainable.h"
#include "compiler/pipeline/Registry.h"
#include "compiler/support/Diagnostics.h"
#include "compiler/support/Errors.h"
#include "compiler/support/OutputPaths.h"
#include "compiler/support/PendingFile.h"
#include "dialects/common/Interface.h"
#include "dialects/common/Weights.h"
#include "runtime/base/Error.h"
#include "runtime/formats/Bundle.h"
#include "runtime/formats/StateFile.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/ScopeExit.h"

#include <filesystem>
#include <unistd.h>

using namespace mlir;
using llvm::Error;
namespace fs = std::filesystem;

namespace sluice {

namespace {
struct Exported {
  /// Of the model's own file.
  std::string content;
  /// Empty if the graph has no variables.
  SmallVector<SavedTensor> tensors;
};
} // namespace

/// TensorFlow's Python loader reads the copy of a Keras 3 variable, and training has changed the original.
static void updateCopies(ModuleOp module, MutableArrayRef<SavedTensor> tensors) {
  llvm::StringMap<SavedTensor *> byKey;
  for (SavedTensor &tensor : tensors)
    byKey[tensor.key] = &tensor;
  SymbolTable symbols(module);
  for (graph::VariableOp copy : module.getOps<graph::VariableOp>()) {
    auto symbol = copy->getAttrOfType<StringAttr>(graph::kCopyOfAttribute);
    auto original = symbol ? symbols.lookup<graph::VariableOp>(symbol) : nullptr;
    SavedTensor *source = original ? byKey.lookup(original.getKey().value_or("")) : nullptr;
    SavedTensor *target = byKey.lookup(copy.getKey().value_or(""));
    if (source && target && source->shape == target->shape && source->dtype == target->dtype) {
      target->bytes = source->bytes;
      target->crc = source->crc;
    }
  }
}

/// The checkpoint has been bound to the graph's variables. Sluice's own keys are left out.
static Error chooseTensors(const ImportedModel &model, const llvm::StringSet<> &replaced,
                           Exported &exported) {
  llvm::StringSet<> keys;
  for (graph::VariableOp variable : model.module.get().getOps<graph::VariableOp>()) {
    if (!variable.getValue() && !variable.getOptional())
      return makeError("the checkpoint lacks '{0}', which the model needs", variable.getKey().value_or(""));
    if (variable.getValue())
      keys.insert(variable.getKey().value_or(""));
  }
  if (keys.empty() && replaced.empty())
    return makeError("the checkpoint holds no variable or constant of {0}", model.filesRead.front());
  if (keys.empty())
    return Error::success();
  exported.tensors = getSavedTensors(*model.module);
  llvm::erase_if(exported.tensors, [&](const SavedTensor &tensor) {
    return tensor.key.starts_with(graph::kOwnKeyPrefix) || replaced.contains(tensor.key) ||
           (tensor.key == graph::kStepName && !keys.contains(tensor.key));
  });
  updateCopies(*model.module, exported.tensors);
  return Error::success();
}

static Error writeCheckpoint(const fs::path &prefix, ArrayRef<SavedTensor> tensors, bool recordsLatest) {
  runtime::Allocator allocator;
  runtime::Bundle bundle(allocator);
  for (const SavedTensor &tensor : tensors) {
    std::string bytes = copyBytes(tensor.bytes);
    if (!bundle.addCopy({.key = tensor.key.c_str(),
                         .shape = tensor.shape.data(),
                         .data = bytes.data(),
                         .bytes = std::ssize(bytes),
                         .rank = static_cast<int32_t>(tensor.shape.size()),
                         .dtype = tensor.dtype,
                         .crc = tensor.crc}))
      return makeError("{0}", runtime::getLastReason());
  }
  bundle.sort();
  runtime::Path path("%s", prefix.c_str());
  if (bundle.write(path) != SLUICE_OK ||
      (recordsLatest && runtime::recordLatest(path, allocator) != SLUICE_OK))
    return makeError("{0}", runtime::getLastReason());
  return Error::success();
}

static Error writeContent(const fs::path &path, const Exported &exported) {
  return writeWholeFile(path.string(), [&](raw_ostream &stream) { stream << exported.content; });
}

/// The fingerprint would no longer match, and TensorFlow needs none.
static Error writeSavedModel(const ImportedModel &model, const Exported &exported, fs::path target) {
  fs::path file = model.filesRead.front();
  fs::path source = file.has_parent_path() ? file.parent_path() : ".";
  target = target.has_filename() ? target : target.parent_path();
  std::error_code error;
  if (fs::exists(target, error) && (!fs::is_directory(target, error) || !fs::is_empty(target, error)))
    return makeError("{0} exists already; name a new folder", target.string());
  fs::path temporary = target.string() + ".tmp" + std::to_string(getpid());
  llvm::scope_exit removeRest([&] { fs::remove_all(temporary, error); });
  fs::create_directories(temporary / "variables", error);
  for (const char *part : {"assets", "assets.extra", "keras_metadata.pb"})
    if (std::error_code ignored; !error && fs::exists(source / part, ignored))
      fs::copy(source / part, temporary / part, fs::copy_options::recursive, error);
  if (error)
    return makeError("cannot write {0}: {1}", target.string(), error.message());
  if (Error failure =
          writeContent(temporary / (model.isText ? "saved_model.pbtxt" : "saved_model.pb"), exported))
    return failure;
  if (!exported.tensors.empty())
    if (Error failure =
            writeCheckpoint(temporary / "variables/variables", exported.tensors, /*recordsLatest=*/false))
      return failure;
  fs::rename(temporary, target, error);
  return error ? makeError("cannot write {0}: {1}", target.string(), error.message()) : Error::success();
}

/// The checkpoint of `X.meta` is `X`, and that of `X.pb` is `X.ckpt`.
static Error writeGraph(const ImportedModel &model, const Exported &exported, fs::path target) {
  bool isMeta = model.format == getName(ModelFormat::MetaGraph);
  if (isMeta && target.extension() != ".meta")
    target += ".meta";
  fs::path prefix = fs::path(target).replace_extension(isMeta ? "" : ".ckpt");
  if (Error error = checkNoneIsInput({target.string(), prefix.string() + ".index"}, model.filesRead))
    return error;
  std::error_code ignored;
  fs::create_directories(target.parent_path(), ignored);
  if (Error error = checkOutputPaths(target.string(), {}))
    return error;
  // The checkpoint that has been read stays the latest of its folder, since only it can resume training.
  bool recordsLatest = !isInput((prefix.parent_path() / "checkpoint").string(), model.filesRead);
  if (!exported.tensors.empty())
    if (Error failure = writeCheckpoint(prefix, exported.tensors, recordsLatest))
      return failure;
  return writeContent(target, exported);
}

/// For a file that holds its own weights.
static Error writeCopy(const ImportedModel &model, DictionaryAttr values, const std::string &target) {
  llvm::StringSet<> replaced;
  Exported exported;
  if (Error error = model.frontend->replaceConstants(model, values, replaced).moveInto(exported.content))
    return error;
  if (Error error = checkOutputPaths(target, {}))
    return error;
  if (Error error = checkNoneIsInput({target}, model.filesRead))
    return error;
  return writeContent(target, exported);
}

LogicalResult exportModel(const Options &options) {
  std::unique_ptr<MLIRContext> context = createContext();
  DiagnosticPrinter printer(context.get(), options.model.path);
  llvm::Expected<ImportedModel> model = importModel(options.model, context.get());
  if (!model)
    return report(model.takeError());
  DictionaryAttr values = (*model->module->getOps<graph::CheckpointOp>().begin()).getTensors();
  if (model->frontend != &getTensorFlowFrontend())
    return report(writeCopy(*model, values, options.output.path));
  PassManager manager(context.get());
  manager.addPass(createBindCheckpointPass());
  Exported exported;
  llvm::StringSet<> replaced;
  if (failed(manager.run(*model->module)) ||
      failed(
          report(model->frontend->replaceConstants(*model, values, replaced).moveInto(exported.content))) ||
      failed(report(chooseTensors(*model, replaced, exported))))
    return failure();
  return report(model->format == getName(ModelFormat::SavedModel)
                    ? writeSavedModel(*model, exported, options.output.path)
                    : writeGraph(*model, exported, options.output.path));
}

} // namespace sluice
