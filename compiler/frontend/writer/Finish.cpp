#include "compiler/frontend/writer/Finish.h"

#include "compiler/frontend/tensorflow/Checkpoint.h"
#include "compiler/support/Errors.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Weights.h"
#include "runtime/formats/Crc32c.h"

using namespace mlir;

namespace sluice::frontend {

/// A program's save has to hold the weights that it has made into constants too.
static SavedTensor describeSaved(StringRef key, ElementsAttr value) {
  ConstantBytes stored = getBytes(value);
  StringRef bytes(stored.bytes.data(), stored.bytes.size());
  std::shared_ptr<const void> owner = stored.owner;
  if (stored.splat) {
    auto copy = std::make_shared<std::string>(copyBytes(value));
    bytes = *copy;
    owner = copy;
  }
  return {key.str(), llvm::to_vector(value.getShapedType().getShape()),
          getDType(value.getElementType()).value_or(SLUICE_FLOAT32), runtime::computeMaskedCrc32c(bytes),
          makeByteConstant(value.getContext(), bytes, owner, "saved")};
}

llvm::Error finishModel(GraphWriter &writer, StringRef checkpoint, ImportedModel &model) {
  Checkpoint saved;
  if (!checkpoint.empty()) {
    llvm::Expected<CheckpointFiles> files = findCheckpoint(checkpoint);
    if (!files)
      return files.takeError();
    if (llvm::Error error =
            readCheckpoint(*files, writer.builder.getContext(), model.filesRead).moveInto(saved))
      return error;
    model.checkpoint = files->tables.empty() ? files->prefix : files->tables.front();
    auto isVariable = [&](NamedAttribute tensor) { return writer.hasVariable(tensor.getName()); };
    if (llvm::none_of(saved.values, isVariable))
      return makeError("the checkpoint {0} holds no variable of {1}", checkpoint, model.filesRead.front());
  }
  SmallVector<SavedTensor> tensors;
  for (NamedAttribute tensor : writer.finish(saved.values))
    if (auto value = cast<ElementsAttr>(tensor.getValue());
        writer.hasVariable(tensor.getName()) && hasBytes(value))
      tensors.push_back(describeSaved(tensor.getName(), value));
  setSavedTensors(*model.module, tensors);
  return llvm::Error::success();
}

} // namespace sluice::frontend
