// The dialects and passes that the compiler is made of.
#pragma once

#include "mlir/IR/DialectRegistry.h"

namespace sluice {

void registerDialects(mlir::DialectRegistry &registry);
void registerPasses();

} // namespace sluice
