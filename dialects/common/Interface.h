// What a compiled model shows its callers. `lower` records it in attributes, and every later phase keeps
// them.
#pragma once

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace sluice {

/// A named input, output or variable.
struct Port {
  std::string name;
  mlir::RankedTensorType type;
};

struct EntryInterface {
  std::string name;
  llvm::SmallVector<Port> inputs;
  llvm::SmallVector<Port> outputs;
  /// It runs once, when an instance is created, and cannot be called.
  bool isInitializer = false;
  bool readsState = false;
  bool writesState = false;
};

/// The attribute that marks a function of any dialect as an entry.
inline constexpr llvm::StringLiteral kEntryAttribute = "sluice.entry";

void setEntryInterface(mlir::Operation *function, const EntryInterface &interface);

/// Whether `function` has a well-formed entry attribute.
bool isEntry(mlir::Operation *function);

/// Requires `isEntry(function)`.
EntryInterface getEntryInterface(mlir::Operation *function);

/// The functions that are entries, in the order of the module.
llvm::SmallVector<mlir::Operation *> getEntries(mlir::ModuleOp module);

/// What code generation leaves for the linker.
struct ProgramData {
  /// The mutable variables, by the index that generated code passes to the runtime.
  llvm::SmallVector<Port> variables;
  /// The constants behind `kWeightsSymbol`. Each starts at the next multiple of `kWeightsAlignment`.
  llvm::SmallVector<mlir::ElementsAttr> weights;
};

inline constexpr llvm::StringLiteral kWeightsSymbol = "sluice_weights";
inline constexpr int64_t kWeightsAlignment = 64;

void setProgramData(mlir::ModuleOp module, const ProgramData &data);
ProgramData getProgramData(mlir::ModuleOp module);

} // namespace sluice
