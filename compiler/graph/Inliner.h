// Copies nodes, and replaces each call by the nodes of its functions. `If`, `Case` and `While` become the
// Switch and Merge nodes that TensorFlow 1 would have written.
#pragma once

#include "compiler/graph/Implementations.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace sluice::graph {

inline constexpr llvm::StringLiteral kJointName = "<joint>";

class Inliner {
public:
  /// With a `caller`, the nodes are located as if that had called them.
  Inliner(const mlir::SymbolTable &functions, mlir::Block *body, llvm::ArrayRef<mlir::Location> caller = {})
      : functions(functions), implementations(functions), builder(mlir::OpBuilder::atBlockEnd(body)),
        callSites(caller) {}

  /// Nodes without inputs of their own, and calls, wait for `after`. A token that maps to null is dropped.
  mlir::LogicalResult copyNodes(llvm::ArrayRef<NodeOp> nodes, mlir::ValueRange after,
                                mlir::IRMapping &mapping);

  using Values = llvm::SmallVector<mlir::Value>;

  /// What a call gives.
  struct Results {
    Values outputs;
    mlir::Value done;
  };

  /// Puts the nodes of a plain call's function before it, and leaves the calls among them as they are. The
  /// nodes that join them to the rest are called `kJointName`.
  mlir::FailureOr<Results> openCall(NodeOp call);

private:
  /// The node being replaced, with its inputs and what it waits for.
  struct Call {
    NodeOp node;
    Values inputs;
    Values after;
  };

  bool isCall(NodeOp node) const;
  /// With all that it calls.
  int64_t countNodes(FuncOp function, size_t depth);
  mlir::FailureOr<Results> expand(const Call &call);
  mlir::FailureOr<FuncOp> findFunction(NodeOp call, mlir::Attribute name) const;
  mlir::FailureOr<Results> inlineFunction(NodeOp call, mlir::Attribute name, mlir::ValueRange inputs,
                                          mlir::ValueRange after, std::optional<size_t> outputCount);
  mlir::FailureOr<Results>
  expandChoice(const Call &call, mlir::Value condition, mlir::ValueRange after,
               llvm::function_ref<mlir::FailureOr<Results>(bool, mlir::Value)> branch);
  mlir::FailureOr<Results> expandIf(const Call &call);
  mlir::FailureOr<Results> expandCases(const Call &call, llvm::ArrayRef<mlir::Attribute> branches,
                                       int32_t firstIndex, mlir::ValueRange after);
  mlir::FailureOr<Results> expandWhile(const Call &call);
  mlir::FailureOr<Results> expandGradient(const Call &call);
  mlir::FailureOr<Results> expandSwitchN(const Call &call);
  mlir::FailureOr<Results> expandComposition(const Call &call);

  /// The location of a node in the function that is being inlined.
  mlir::Location locate(mlir::Location original) const;
  llvm::StringRef getAddedName(NodeOp call) const {
    return opensOneCall ? llvm::StringRef(kJointName) : call.getName();
  }
  NodeOp copy(NodeOp node, mlir::ValueRange inputs, mlir::ValueRange after);
  /// These add nodes that are named after `call`.
  NodeOp add(NodeOp call, llvm::StringRef op, mlir::ValueRange inputs, mlir::ValueRange after,
             mlir::TypeRange outputs, llvm::ArrayRef<mlir::NamedAttribute> settings = {});
  mlir::Value pass(NodeOp call, llvm::StringRef op, mlir::Value input, mlir::ValueRange after = {});
  mlir::Value addConstant(NodeOp call, mlir::TypedAttr value, mlir::ValueRange after);
  mlir::Value toBool(NodeOp call, mlir::Value value, mlir::ValueRange after);
  NodeOp addSwitch(NodeOp call, mlir::Value data, mlir::Value condition);
  mlir::Value addIndexTest(NodeOp call, mlir::Value index, int32_t number);
  NodeOp addMerge(NodeOp call, mlir::Value first, mlir::Value second);

  const mlir::SymbolTable &functions;
  Implementations implementations;
  mlir::OpBuilder builder;
  llvm::SmallVector<FuncOp> callStack;
  /// Of the calls being expanded, each within the one before.
  llvm::SmallVector<mlir::Location> callSites;
  int64_t copied = 0;
  llvm::DenseMap<mlir::Operation *, int64_t> nodeCounts;
  llvm::DenseMap<std::pair<mlir::Value, int32_t>, mlir::Value> indexTests;
  /// XLA compiles the function that is being inlined, or one that has called it.
  bool isUnderXla = false;
  bool opensOneCall = false;
};

/// The copies of `values`, without those that map to null.
llvm::SmallVector<mlir::Value> mapValues(mlir::ValueRange values, const mlir::IRMapping &mapping);

/// The attribute of a `NextIteration` that stands for a `While`, whose iterations are ordered as calls are.
inline constexpr llvm::StringLiteral kSequentialSetting = "_sequential";

} // namespace sluice::graph
