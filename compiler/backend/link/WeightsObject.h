// The weights, written without passing through LLVM, which would take a second for every 70 MB.
#pragma once

#include "mlir/IR/BuiltinAttributeInterfaces.h"

namespace sluice {

/// The bytes behind `kWeightsSymbol`.
void writeWeights(llvm::raw_ostream &stream, llvm::ArrayRef<mlir::ElementsAttr> weights);

/// An ELF object that defines that symbol, in a section that may be larger than 2 GB.
void writeWeightsObject(llvm::raw_ostream &stream, llvm::ArrayRef<mlir::ElementsAttr> weights);

} // namespace sluice
