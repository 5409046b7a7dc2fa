// Builds in memory what the linker builds in a program, with entries that the reference interpreter runs.
#pragma once

#include "dialects/common/Interface.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/StringSaver.h"

namespace sluice {

class InterpretedModel : public sluice_model {
public:
  InterpretedModel() : sluice_model{} {}

  /// The module holds `prim` ops, and must outlive this.
  void describe(mlir::ModuleOp module);

private:
  sluice_tensor_info describe(const Port &port);
  sluice_variable describe(const VariableInfo &variable);
  sluice_saved_tensor describe(const SavedTensor &tensor);
  sluice_entry describe(mlir::func::FuncOp function);
  template <typename Item>
  auto describeAll(const llvm::SmallVectorImpl<Item> &items);
  template <typename T>
  const T *keep(const llvm::SmallVectorImpl<T> &items);
  const char *keepBytes(mlir::ElementsAttr bytes);
  static void run(sluice_context *context, const sluice_view *inputs);

  llvm::StringMap<mlir::func::FuncOp> functions;
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver texts{allocator};
};

} // namespace sluice
