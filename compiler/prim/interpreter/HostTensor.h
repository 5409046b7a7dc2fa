// A tensor in the compiler's own memory.
#pragma once

#include "dialects/common/Weights.h"
#include "sluice.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"

#include <memory>

namespace sluice {

/// Copies share their elements, so a tensor is written only by the code that has just made it.
class HostTensor {
public:
  HostTensor() = default;
  /// All zeros.
  HostTensor(mlir::Type element, llvm::ArrayRef<int64_t> shape);

  static HostTensor copyOf(mlir::Type element, llvm::ArrayRef<int64_t> shape, const void *source);
  /// Shares a large constant's bytes, so it must not outlive them.
  static HostTensor fromConstant(mlir::ElementsAttr constant);
  mlir::ElementsAttr toConstant(llvm::StringRef name) const;
  /// They have an owner.
  ConstantBytes toBytes() const;

  HostTensor reshaped(llvm::ArrayRef<int64_t> newShape) const;

  mlir::Type getElement() const { return element; }
  sluice_dtype getDType() const { return dtype; }
  llvm::ArrayRef<int64_t> getShape() const { return shape; }
  int64_t getCount() const { return count; }
  int64_t getWidth() const { return width; }
  char *getData() const { return data; }

  /// For floats. Setting rounds to the element type.
  double getReal(int64_t index) const;
  void setReal(int64_t index, double value);
  /// For integers and bools, extended by the sign if they have one. Setting keeps the low bits.
  int64_t getInteger(int64_t index) const;
  void setInteger(int64_t index, int64_t value);

  /// Copies `length` elements of the same type.
  void copy(int64_t index, const HostTensor &source, int64_t sourceIndex, int64_t length = 1);

private:
  HostTensor(mlir::Type element, llvm::ArrayRef<int64_t> shape, std::nullptr_t);

  mlir::Type element;
  sluice_dtype dtype = SLUICE_FLOAT32;
  llvm::SmallVector<int64_t> shape;
  int64_t count = 0;
  int64_t width = 0;
  char *data = nullptr;
  std::shared_ptr<const void> owner;
};

} // namespace sluice
