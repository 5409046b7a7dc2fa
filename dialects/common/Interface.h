// What a compiled model shows its callers. `lower` records it in attributes, and every later phase keeps
// them.
#pragma once

#include "dialects/common/AttributeNames.h"
#include "dialects/common/Dialect.h"
#include "sluice_rt.h"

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
  /// Makes an initializer a thread of a queue runner, which repeats it to fill this queue.
  std::string fills;
  /// The inputs that may come with a lower rank. They then get leading axes of size 1.
  llvm::SmallVector<std::string, 0> openInputs;
};

void setEntryInterface(mlir::Operation *function, const EntryInterface &interface);

/// Whether `function` has a well-formed entry attribute.
bool isEntry(mlir::Operation *function);

/// Requires `isEntry(function)`.
EntryInterface getEntryInterface(mlir::Operation *function);

/// The functions that are entries, in the order of the module.
llvm::SmallVector<mlir::Operation *> getEntries(mlir::ModuleOp module);

/// The fields are those of `sluice_variable`.
struct VariableInfo {
  Port port;
  sluice_variable_role role = SLUICE_VARIABLE_SAVED;
  std::string key;
  llvm::SmallVector<int64_t> partition;
  uint32_t crc = 0;
  int32_t process = SLUICE_EACH_PROCESS;
};

/// A tensor of the checkpoint, as its data file holds it.
struct SavedTensor {
  std::string key;
  llvm::SmallVector<int64_t> shape;
  int32_t dtype = 0;
  uint32_t crc = 0;
  mlir::ElementsAttr bytes;
};

/// `import` records the whole checkpoint, and `prune` keeps what a save has to carry through.
void setSavedTensors(mlir::ModuleOp module, llvm::ArrayRef<SavedTensor> tensors);
llvm::SmallVector<SavedTensor> getSavedTensors(mlir::ModuleOp module);

/// What code generation leaves for the linker.
struct ProgramData {
  /// By the index that generated code passes to the runtime.
  llvm::SmallVector<VariableInfo> variables;
  /// The constants behind `kWeightsSymbol`. Each starts at the next multiple of `kWeightsAlignment`.
  llvm::SmallVector<mlir::ElementsAttr> weights;
  /// Where among those the constant strings are, and each of the saved tensors.
  int64_t stringsOffset = 0;
  llvm::SmallVector<int64_t> savedOffsets;
  /// The last of them, which an instance copies to the GPU.
  int64_t gpuOffset = 0;
  int64_t gpuBytes = 0;
};

inline constexpr llvm::StringLiteral kWeightsSymbol = "sluice_weights";
inline constexpr int64_t kWeightsAlignment = 64;

void setProgramData(mlir::ModuleOp module, const ProgramData &data);
ProgramData getProgramData(mlir::ModuleOp module);

} // namespace sluice
