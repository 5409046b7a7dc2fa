// Which ops and variables have to share a device, and which have been given one by the user or the file.
#pragma once

#include "compiler/prim/distribute/DeviceName.h"
#include "dialects/prim/PrimOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

namespace sluice {

/// Whether the op gets a device of its own. Others run wherever they are needed.
bool takesDevice(mlir::Operation *op);

/// The op that takes a device and makes the memory behind `operand`, or null. What a branch or a loop passes
/// on counts as coming from its last part.
mlir::Operation *findSource(mlir::Value operand);

/// A string is a handle into its process, and the runtime's ops name queues, readers and files by strings.
bool needsProcessZero(mlir::Operation *op);

struct Group {
  /// An index into the list of devices.
  std::optional<int64_t> device;
  /// Of its variables.
  double bytes = 0;
  /// It can only be on process 0.
  bool isTied = false;
};

class Groups {
public:
  Groups(mlir::ModuleOp module, llvm::ArrayRef<DeviceName> devices);

  /// These three are in the order of their precedence. None moves what has a device already.
  mlir::LogicalResult applyRules(llvm::ArrayRef<std::string> rules);
  void applyFile();
  void joinUpdates();

  /// For a variable, or an op that takes a device.
  Group &get(mlir::Operation *op) { return members[findRoot(op)].group; }
  bool isUpdate(mlir::Operation *op) const { return updates.contains(op); }

private:
  struct Member {
    size_t parent;
    Group group;
  };

  size_t findRoot(const void *key);
  /// Unless they have been given different devices.
  void join(const void *first, const void *second);
  void joinLists(mlir::Operation *op);
  void visit(mlir::Operation *op);
  /// Calls `visitName` with each variable and each op that takes a device, and each of its names.
  void walkNames(llvm::function_ref<void(mlir::Operation *, llvm::StringRef)> visitName);

  mlir::ModuleOp module;
  mlir::SymbolTable variables;
  llvm::ArrayRef<DeviceName> devices;
  int64_t hostDevice = 0;
  std::deque<Member> members;
  llvm::DenseMap<const void *, size_t> numbers;
  llvm::DenseSet<mlir::Operation *> updates;
};

} // namespace sluice
