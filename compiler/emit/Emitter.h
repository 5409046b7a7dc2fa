// Builds primitives, folding each as it is made. Tensor.h has the operations.
#pragma once

#include "compiler/emit/Size.h"
#include "compiler/emit/Tensor.h"
#include "compiler/interpret/HostTensor.h"

#include "llvm/Support/FormatVariadic.h"

namespace sluice {

/// After the first error it goes on building, without folding and without regard to validity, so that callers
/// need to stop only where they could not go on. Its insertion point may only move forward within one block.
class Emitter {
public:
  Emitter(mlir::Block *block, mlir::Block::iterator point, mlir::Location location);
  /// Inserts before `op`, at its location.
  explicit Emitter(mlir::Operation *op) : Emitter(op->getBlock(), op->getIterator(), op->getLoc()) {}
  Emitter(const Emitter &) = delete;
  Emitter &operator=(const Emitter &) = delete;

  /// New ops get this location, and messages start with `subject`.
  void setSubject(mlir::Location newLocation, std::string newSubject);

  /// Reports an error, unless one has been reported. `format` is that of llvm::formatv.
  template <typename... Arguments>
  mlir::LogicalResult fail(const char *format, Arguments &&...arguments) {
    return report(llvm::formatv(format, std::forward<Arguments>(arguments)...).str());
  }
  bool hasFailed() const { return failed; }

  /// An error now if `condition` is known to be false, else a check at run time. Each `{}` in `message`
  /// stands for the next of `values`.
  void require(Condition condition, const llvm::Twine &message, llvm::ArrayRef<Size> values = {});
  /// Returns the better known of the two sizes.
  Size requireEqual(Size a, Size b, const llvm::Twine &what);
  Size requireNonNegative(Size size, const llvm::Twine &what);
  /// Reads a tensor of bools back, so it waits for the kernels that compute it.
  void requireAll(Tensor conditions, const llvm::Twine &message);

  /// An existing value. One that does not list its sizes gets them here.
  Tensor wrap(mlir::Value value);
  Tensor constant(mlir::ElementsAttr value);
  Tensor constant(const HostTensor &value);
  Tensor scalar(mlir::Type element, double value);
  Tensor scalar(mlir::TypedAttr value);
  Tensor iota(Size length);
  /// An integer tensor of `shape` whose elements are `list`.
  Tensor fromSizes(llvm::ArrayRef<Size> list, mlir::Type element, llvm::ArrayRef<int64_t> shape);
  /// Runs an op of the runtime, whose results have these element types and shapes.
  llvm::SmallVector<Tensor> call(llvm::StringRef callee, llvm::ArrayRef<Tensor> inputs,
                                 llvm::ArrayRef<std::pair<mlir::Type, Shape>> results);

  /// Creates a primitive whose result has this element type and shape, from its other arguments.
  template <typename Op, typename... Arguments>
  Tensor create(mlir::Type element, llvm::ArrayRef<Size> shape, Arguments &&...arguments) {
    llvm::SmallVector<mlir::Value> dynamicSizes;
    mlir::RankedTensorType type = getType(element, shape, dynamicSizes);
    return fold(Op::create(builder, location, type, std::forward<Arguments>(arguments)..., dynamicSizes));
  }

  llvm::SmallVector<mlir::Value> materialize(llvm::ArrayRef<Size> list);

  mlir::OpBuilder builder;
  mlir::Location location;
  SizeAlgebra sizes;

private:
  mlir::LogicalResult report(const std::string &message);
  mlir::RankedTensorType getType(mlir::Type element, llvm::ArrayRef<Size> shape,
                                 llvm::SmallVector<mlir::Value> &dynamicSizes);
  Tensor fold(mlir::Operation *op);

  std::string subject;
  bool failed = false;
  llvm::DenseSet<mlir::Value> checked;
};

} // namespace sluice
