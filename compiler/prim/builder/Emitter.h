// Builds primitives, folding each as it is made. Tensor.h has the operations.
#pragma once

#include "compiler/prim/builder/Size.h"
#include "compiler/prim/builder/Tensor.h"
#include "compiler/prim/interpreter/HostTensor.h"

#include "llvm/Support/FormatVariadic.h"

namespace sluice {

/// How an op of the runtime is called.
struct CallOptions {
  /// The inputs whose references it takes over.
  llvm::SmallVector<int64_t> owned;
  /// For an op whose only effect is that it may fail: these inputs are known to be valid.
  bool cannotFail = false;
};

/// After the first error it goes on building, without folding and without regard to validity, so that callers
/// need to stop only where they could not go on. Its insertion point may only move forward.
class Emitter {
public:
  Emitter(mlir::Block *block, mlir::Block::iterator point, mlir::Location location);
  /// Inserts before `op`, at its location.
  explicit Emitter(mlir::Operation *op) : Emitter(op->getBlock(), op->getIterator(), op->getLoc()) {}
  Emitter(const Emitter &) = delete;
  Emitter &operator=(const Emitter &) = delete;

  /// While it lives, the emitter appends to a block of a branch or a loop.
  class Scope {
  public:
    Scope(Emitter &emitter, mlir::Block *block);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    Emitter &emitter;
    mlir::OpBuilder::InsertionGuard guard;
    size_t facts;
    size_t assumptions;
    bool hadRaised;
  };

  /// New ops get this location, and messages start with `subject`.
  void setSubject(mlir::Location newLocation, std::string newSubject);
  const std::string &getSubject() const { return subject; }

  /// Reports an error, unless one has been reported. `format` is that of llvm::formatv.
  template <typename... Arguments>
  mlir::LogicalResult fail(const char *format, Arguments &&...arguments) {
    return report(llvm::formatv(format, std::forward<Arguments>(arguments)...).str());
  }
  /// Takes note of a step that has reported its own error, if it has failed.
  mlir::LogicalResult abandon(mlir::LogicalResult step) {
    failed |= mlir::failed(step);
    return step;
  }
  bool hasFailed() const { return failed; }

  /// Makes the call fail here. Until `recover`, the emitter acts as after an error, and leaves out effects.
  void raise(prim::Status status, const llvm::Twine &message);
  /// The same, but the call goes on: for work that is given up, to be done again in another way.
  void suspend() { raised = raised || !std::exchange(failed, true); }
  /// Whether it had raised. What has been built since then must not be used.
  bool recover();
  const std::string &getFirstRaised() const { return firstRaised; }

  /// A check at run time. One that is known to fail is an error now, unless it is in a branch or a loop,
  /// which need not run. Each `{}` in `message` stands for the next of `values`.
  void require(Condition condition, const llvm::Twine &message, llvm::ArrayRef<Size> values = {},
               prim::Status status = prim::Status::InvalidArgument);
  /// Whether `fact` is new. It holds until the present branch or loop ends.
  bool establish(const void *fact) { return facts.insert(fact); }
  bool isEstablished(const void *fact) const { return facts.contains(fact); }
  /// Returns the better known of the two sizes.
  Size requireEqual(Size a, Size b, const llvm::Twine &what);
  Size requireNonNegative(Size size, const llvm::Twine &what);
  /// Reads a tensor of bools back, so it waits for the kernels that compute it.
  void requireAll(Tensor conditions, const llvm::Twine &message);

  /// An existing value. One that does not list its sizes gets them here.
  Tensor wrap(mlir::Value value);
  Tensor constant(mlir::ElementsAttr value);
  Tensor constant(const HostTensor &value);
  /// Requires `isWorthDeferring`.
  Tensor lazyConstant(mlir::RankedTensorType type, Recipe recipe);
  Tensor scalar(mlir::Type element, double value);
  Tensor scalar(mlir::TypedAttr value);
  Tensor iota(Size length);
  /// An integer tensor of `shape` whose elements are `list`.
  Tensor fromSizes(llvm::ArrayRef<Size> list, mlir::Type element, llvm::ArrayRef<int64_t> shape);
  /// Runs an op of the runtime, whose results have these element types and shapes.
  llvm::SmallVector<Tensor> call(llvm::StringRef callee, llvm::ArrayRef<Tensor> inputs,
                                 llvm::ArrayRef<std::pair<mlir::Type, Shape>> results,
                                 const CallOptions &options = {});
  /// Runs an op that finds the dynamic sizes of its results itself. The values do not list them.
  mlir::ValueRange callAllocating(llvm::StringRef callee, llvm::ArrayRef<Tensor> inputs,
                                  mlir::TypeRange results, const CallOptions &options = {});
  /// An i64 scalar.
  Tensor integer(Size value) { return fromSizes(value, builder.getI64Type(), {}); }

  /// Runs `body` if `condition` holds.
  void when(Condition condition, llvm::function_ref<void()> body);
  /// Runs `body` with each index below `count`.
  void repeat(Size count, llvm::function_ref<void(Size)> body);
  /// Runs `body` until it gives false.
  void loop(llvm::function_ref<Condition()> body);

  /// Creates a primitive whose result has this element type and shape, from its other arguments.
  template <typename Op, typename... Arguments>
  Tensor create(mlir::Type element, llvm::ArrayRef<Size> shape, Arguments &&...arguments) {
    llvm::SmallVector<mlir::Value> dynamicSizes;
    mlir::RankedTensorType type = getType(element, shape, dynamicSizes);
    return fold(Op::create(builder, location, type, std::forward<Arguments>(arguments)..., dynamicSizes));
  }

  /// For a primitive that has just been inserted in another way.
  Tensor fold(mlir::Operation *op);

  llvm::SmallVector<mlir::Value> materialize(llvm::ArrayRef<Size> list);
  mlir::Value materialize(Condition condition);

  mlir::OpBuilder builder;
  mlir::Location location;
  SizeAlgebra sizes;
  /// What is built may be differentiated, so `withRule` has to leave its marks.
  bool keepsRules = false;
  /// An error is only raised, and not reported.
  bool isTrying = false;
  /// If set, it hears of each two sizes that have to be equal or to broadcast.
  std::function<void(Size, Size)> onMeeting;

private:
  mlir::LogicalResult report(const std::string &message);
  mlir::RankedTensorType getType(mlir::Type element, llvm::ArrayRef<Size> shape,
                                 llvm::SmallVector<mlir::Value> &dynamicSizes);
  prim::CallOp createCall(llvm::StringRef callee, llvm::ArrayRef<Tensor> inputs, mlir::TypeRange results,
                          mlir::ValueRange dynamicSizes, const CallOptions &options);

  std::string subject;
  bool failed = false;
  /// The failure is one for run time.
  bool raised = false;
  std::string firstRaised;
  int scopes = 0;
  llvm::SetVector<const void *> facts;
};

} // namespace sluice
