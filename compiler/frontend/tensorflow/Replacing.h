// Gives the constants in a model's file other values, and keeps all else that the file says.
#pragma once

#include "compiler/frontend/Frontend.h"

#include "llvm/ADT/StringSet.h"

namespace sluice {

/// The new content of the model's file. Each `Const` of floats that `values` names gets that value, and is
/// added to `replaced`.
llvm::Expected<std::string> replaceGraphConstants(const ImportedModel &model, mlir::DictionaryAttr values,
                                                  llvm::StringSet<> &replaced);

} // namespace sluice
