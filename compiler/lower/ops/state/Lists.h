// What TensorArrays, stacks, tensor lists and optionals share. All are lists of the runtime.
#pragma once

#include "compiler/lower/Node.h"
#include "compiler/prim/builder/Lists.h"

namespace sluice::lower {

/// A list that a node works on. A method that changes one which is a value leaves the new one in `lowered`.
/// After an error the methods do nothing.
class List {
public:
  /// An input of the node.
  static List get(Node &node, size_t input = 0);
  /// A list of the node's own class.
  static List create(Node &node, Size size, int64_t flags, Tensor elementShape, Size limit = -1);

  explicit operator bool() const { return !node.emit.hasFailed(); }
  Size getSize() const;
  AbstractValue &getItemAbstraction(ItemKey key = {}) const { return lowered.list->getItem(key); }

  /// The items are inputs of the node.
  void set(Size index, size_t input);
  /// Of an optional, whose components are always written. So what is known of their elements holds.
  void setComponent(size_t component, const LoweredValue &item, ItemKey key);
  void push(size_t input);
  void scatter(Tensor indices, size_t input);
  void split(size_t input, Tensor lengths);
  void resize(Size size);

  /// `hint` is a shape, as for `makeList`, for the items that have not been written.
  LoweredValue get(Size index, mlir::Type element, Tensor hint, ItemKey key = {});
  LoweredValue pop(mlir::Type element, Tensor hint);
  Tensor gather(Tensor indices, mlir::Type element, Tensor hint);
  /// The items joined, and their lengths.
  Results concat(mlir::Type element, Tensor hint);

  /// Says that an item may be a tensor of this shape, in which -1 is any size.
  void admit(mlir::Type element, llvm::ArrayRef<Size> shape);

  LoweredValue lowered;

private:
  List(Node &node, LoweredValue lowered) : lowered(std::move(lowered)), node(node) {}

  LoweredValue getInput(size_t input) const {
    return node.input(input) ? node.input(input) : node.lowered(input);
  }
  Tensor addItem(const LoweredValue &item, ItemKey key, bool keepsElements);
  mlir::ValueRange change(llvm::StringRef callee, llvm::ArrayRef<Tensor> arguments, bool ownsItem,
                          mlir::TypeRange results = {});
  std::optional<AbstractValue> useForm(ItemKey key, mlir::Type &element, Tensor hint,
                                       llvm::function_ref<Tensor()> getIndex);

  Node &node;
};

/// Without components it has no value.
LoweredValue makeOptional(Node &node, llvm::ArrayRef<LoweredValue> components);

/// A shape attribute, or an input that holds a shape, as `makeList` takes it.
Tensor getPartialShape(Node &node, llvm::StringRef attribute);
Tensor getPartialShape(Node &node, size_t input);

} // namespace sluice::lower
