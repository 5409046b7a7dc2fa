// The dialects and passes that the compiler is made of.
#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/MLIRContext.h"

namespace sluice {

void registerDialects(mlir::DialectRegistry &registry);

/// With those dialects. It has one thread, so that constants get the same names in every run.
std::unique_ptr<mlir::MLIRContext> createContext();

void registerPasses();

} // namespace sluice
