#include "compiler/frontend/Frontend.h"

namespace sluice {

llvm::Expected<ImportedModel> importModel(const ModelSource &source, mlir::MLIRContext *context) {
  // TensorFlow's comes last, since it takes any file.
  const Frontend *frontends[] = {&getLiteFrontend(), &getWebFrontend(), &getKerasFrontend(),
                                 &getTensorFlowFrontend()};
  const Frontend *frontend =
      *llvm::find_if(frontends, [&](const Frontend *each) { return each->recognizes(source.path); });
  llvm::Expected<ImportedModel> model = frontend->import(source, context);
  if (model)
    model->frontend = frontend;
  return model;
}

} // namespace sluice
