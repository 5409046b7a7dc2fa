// What the function that lowers an op works with.
#pragma once

#include "compiler/lower/State.h"

namespace sluice::lower {

using prim::Function;
using prim::Rule;

/// One tensor for each output of a node. An output that is no plain tensor is set on the node instead, and
/// is null or left out here. After an error, which the emitter knows of, it may be empty.
struct Results : llvm::SmallVector<Tensor, 2> {
  using SmallVector::SmallVector;
  /// A formula gives null after an error.
  Results(Tensor only) : SmallVector(only ? 1 : 0, only) {}
  Results(const Tensors &all) : SmallVector(all.begin(), all.end()) {}
  /// Lets a lowering `return node.fail(...)`.
  Results(mlir::LogicalResult) {}
};

/// A node that has been checked against its signature, so its inputs and attributes exist and have the right
/// kinds. The methods that can fail report an error in the user's terms.
class Node {
public:
  Node(graph::NodeOp op, llvm::ArrayRef<LoweredValue> data, llvm::ArrayRef<Tensor> inputs, State &state)
      : emit(state.emit), state(state), program(state.program), op(op), outputs(op.getOutputs().size()),
        data(data), tensors(inputs) {}

  llvm::StringRef getOp() const { return graph::NodeOp(op).getOp(); }
  llvm::ArrayRef<Tensor> inputs() const { return tensors; }
  /// Null for a ref that the op takes as one, and for a handle or a list.
  Tensor input(size_t index) const { return tensors[index]; }
  const LoweredValue &lowered(size_t index) const { return data[index]; }
  /// The object that an input stands for. Null after an error.
  Object *object(size_t index, Object::Kind kind = Object::Kind::Variable) const;
  /// The number of the input that the signature calls `name`, if there is one.
  std::optional<size_t> findInput(llvm::StringRef name) const;
  mlir::Type outputType(size_t index = 0) const;

  bool has(llvm::StringRef name) const { return get(name) != nullptr; }
  mlir::Attribute get(llvm::StringRef name) const { return graph::NodeOp(op).getSettings().get(name); }
  int64_t integer(llvm::StringRef name) const;
  double real(llvm::StringRef name) const;
  llvm::StringRef text(llvm::StringRef name) const;
  Axes integers(llvm::StringRef name) const;
  /// False if this version of the op has no such attribute.
  bool flag(llvm::StringRef name) const;

  bool hasRank(size_t index, int64_t rank) const;
  bool hasRankAtLeast(size_t index, int64_t rank) const;
  /// Turns a negative axis into one below `rank`.
  std::optional<int64_t> checkAxis(int64_t axis, int64_t rank) const;

  /// Makes a size of an input static, because it decides a rank. Without an axis, that is its number of
  /// elements. If it is dynamic, the node is lowered for each value up to `most`, and at first this gives
  /// false.
  bool fixSize(size_t index, std::optional<int64_t> axis = std::nullopt,
               int64_t most = kHighestOpenRank) const;
  /// For the lowering of a gradient, which lowers the forward op on other tensors.
  void setInput(size_t index, Tensor tensor) { tensors[index] = tensor; }
  /// The elements of an integer input. If `count` is given, their number must be that.
  std::optional<Shape> sizes(size_t index, std::optional<int64_t> count = std::nullopt) const;
  std::optional<Size> size(size_t index) const;
  /// The elements of an integer input that must be known at compile time.
  std::optional<Axes> constants(size_t index, std::optional<int64_t> count = std::nullopt) const;
  /// An input that holds one constant axis of a tensor of `rank`.
  std::optional<int64_t> axis(size_t index, int64_t rank) const;
  /// An input that holds a shape, checked to have no negative size.
  std::optional<Shape> shape(size_t index) const;

  template <typename... Arguments>
  mlir::LogicalResult fail(const char *format, Arguments &&...arguments) const {
    return emit.fail(format, std::forward<Arguments>(arguments)...);
  }

  Emitter &emit;
  State &state;
  Program &program;
  const graph::NodeOp op;
  LoweredValues outputs;

private:
  llvm::ArrayRef<LoweredValue> data;
  mutable llvm::SmallVector<Tensor> tensors;
};

} // namespace sluice::lower
