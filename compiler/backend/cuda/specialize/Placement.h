// Decides which tensors and variables of a module are on the GPU.
#pragma once

#include "dialects/common/Devices.h"
#include "dialects/prim/Sizes.h"

#include <deque>

namespace sluice {

/// A tensor that depends on no other, so that each device can make its own.
bool isReproducible(mlir::Value tensor);

/// Ask only about the module as it was.
class Placement {
public:
  explicit Placement(mlir::ModuleOp module);

  Device getDevice(mlir::Value tensor) { return getNode(tensor).getDevice(); }
  Device getDevice(prim::VariableOp variable) { return getNode(variable).getDevice(); }
  /// Where an op reads an operand. Nothing if it takes it wherever it is.
  std::optional<Device> getDevice(mlir::OpOperand &use) const;

private:
  /// Tensors that share a device: one and its reshapes, a variable and its loads, or a call's results.
  struct Node {
    Device getDevice() const { return isOnHost ? Device::Host : Device::Gpu; }

    llvm::SmallVector<Node *, 2> sources;
    llvm::SmallVector<Node *, 2> users;
    bool isOnHost = false;
    /// It is too much work for the host, or follows from something that is.
    bool needsGpu = false;
  };

  Node &getNode(mlir::Value tensor);
  Node &getNode(const void *key);
  void connect(mlir::OpOperand &use, Node &user);
  void connect(mlir::MutableArrayRef<mlir::OpOperand> uses, mlir::ValueRange targets);
  void visit(mlir::Operation *op);
  void visitComputation(mlir::Operation *op);
  void visitCall(prim::CallOp call);
  void propagate();

  mlir::SymbolTable variables;
  std::deque<Node> nodes;
  llvm::DenseMap<const void *, Node *> nodesByKey;
  /// The node whose device each operand is read on.
  llvm::DenseMap<mlir::OpOperand *, const Node *> readers;
  /// Readers that are no tensors. Only the first draws what it reads to the host.
  Node host{.isOnHost = true};
  Node saver{.isOnHost = true};
  Node gpu;
};

} // namespace sluice
