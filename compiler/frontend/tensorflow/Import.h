// For files of other formats that hold a GraphDef.
#pragma once

#include "compiler/frontend/tensorflow/ModelFile.h"

namespace sluice {

llvm::Expected<ImportedModel> importGraph(ModelFile file, const ModelSource &source,
                                          mlir::MLIRContext *context);

} // namespace sluice
