// A call of a function that appears as a layer: one of `keras.ops`, or one of TensorFlow's in Keras 2.
#pragma once

#include "compiler/frontend/keras/Call.h"

namespace sluice::keras {

/// The arguments of a function, which Keras 3 puts partly among the options.
struct Application {
  Argument find(llvm::ArrayRef<llvm::StringRef> names, size_t position) const;
  Config literal(llvm::ArrayRef<llvm::StringRef> names, size_t position) const {
    return find(names, position).literal;
  }
  /// A literal gets the type `element`.
  Tensor toTensor(const Argument &argument, mlir::Type element) const;
  Tensor first() const { return toTensor(find({"x", "x1", "input", "tensor"}, 0), findElement()); }
  Tensor second() const { return toTensor(find({"y", "x2", "b", "bias"}, 1), findElement()); }
  Tensor sizes(llvm::ArrayRef<llvm::StringRef> names, size_t position) const {
    return toTensor(find(names, position), call.writer.builder.getI32Type());
  }
  Tensors list() const;
  /// That of the tensors among the arguments, where floats win.
  mlir::Type findElement() const;
  /// An option that has not been asked for would change the result unnoticed.
  void refuseUnread() const;

  Call &call;
  mutable llvm::StringSet<> asked = {"name"};
};

using Function = Tensors (*)(const Application &);

/// Those that choose and move elements, by their names in `keras.ops`.
const llvm::StringMap<Function> &getArrayFunctions();

} // namespace sluice::keras
