// XLA's ops hold the roles of their axes in a serialized message.
#pragma once

#include "mlir/IR/OperationSupport.h"

namespace sluice {

/// Replaces that message by a setting for each of its fields. A damaged one gives none.
void unpackXlaAxes(llvm::StringRef op, mlir::NamedAttrList &settings);

} // namespace sluice
