// Reads and writes variables for one entry, and gives refs and their views their meaning.
#pragma once

#include "compiler/lower/Program.h"

#include "llvm/ADT/MapVector.h"

namespace sluice::lower {

/// What some ops need of the walk over an entry.
class Walk {
public:
  /// What a value that has been lowered has become.
  virtual LoweredValue lookup(mlir::Value value) const = 0;
  /// For Widening.h: gives a value another meaning, and lowers an op of a block again where the emitter
  /// stands.
  virtual void bind(mlir::Value value, LoweredValue lowered) = 0;
  virtual LoweredValues lowerAgain(mlir::Operation *op) = 0;
  /// Lowers a structured function where the emitter stands. After a failure the results are dead.
  virtual LoweredValues call(graph::FuncOp function, llvm::ArrayRef<LoweredValue> arguments) = 0;
  /// Gives the entry one more input.
  virtual Tensor addInput(llvm::StringRef name, mlir::RankedTensorType type) = 0;

protected:
  ~Walk() = default;
};

class State {
public:
  /// How the shape of a new value may differ from the variable's.
  enum class Shapes : uint8_t {
    MustMatch,
    /// A size that is declared holds, unless the new one is known to differ. TensorFlow's Python checks that.
    AsDeclared,
    Any,
  };

  State(Emitter &emit, Program &program, Walk &walk) : emit(emit), program(program), walk(walk) {}

  /// Call it first, at the top of the entry.
  void start();

  /// At the top of the entry: makes the gradients of all loads of the variable go to one tensor.
  void watch(Object &variable);
  Tensor getWatched(Object &variable) const { return watched.lookup(&variable); }

  Condition hasValue(Object &variable);
  /// Fails with `status` if the variable is empty.
  Tensor load(Object &variable, prim::Status status = prim::Status::FailedPrecondition);
  /// `value` has the shape that the variable has been loaded with.
  void store(Object &variable, Tensor value);
  void assign(Object &variable, Tensor value, Shapes shapes);

  /// What a node gets that computes with a value: for a ref or a view, the variable's present value. An open
  /// rank has to be the usual one.
  Tensor read(const LoweredValue &lowered);
  /// The view of a ref. Any other value is its own.
  LoweredValue view(const LoweredValue &lowered);
  /// Runs `visit` on the one object that a ref or a handle stands for, in a branch for each that it may.
  LoweredValues dispatch(const LoweredValue &handle,
                         llvm::function_ref<LoweredValues(const LoweredValue &)> visit);

  /// For each variable that may be resized: how many buffers it has left behind so far.
  Shape getGenerations();
  /// At the end of a loop's trip, which has got `before` and hands on `after`: frees the buffers that the
  /// loop has made variables leave behind, unless one of `after` is a view of them.
  void releaseRetired(llvm::ArrayRef<Size> atLoopStart, llvm::ArrayRef<Size> atTripStart,
                      llvm::ArrayRef<LoweredValue> before, llvm::ArrayRef<LoweredValue> after);

  struct OpenChoice {
    const void *key;
    Size number;
    Choices choices;
    std::string what;
  };
  /// A number that the present node needs at compile time, but that only the call knows. At first this gives
  /// nothing, and the emitter acts as after an error. The walk then lowers the node again for each of
  /// `choices`, and for the same `key` this gives that one. So ask before the node has any effect.
  std::optional<int64_t> choose(const void *key, Choices choices, const llvm::Twine &what,
                                llvm::function_ref<Size()> getNumber);

  Emitter &emit;
  Program &program;
  Walk &walk;
  /// For `choose`: where the present node stands, if there is one; what it has asked for; and the answers.
  mlir::Block *nodeBlock = nullptr;
  std::optional<OpenChoice> openChoice;
  llvm::SmallDenseMap<const void *, int64_t> chosen;
  /// Branches that were only tried. They last until the entry ends, because the emitter remembers their
  /// sizes.
  llvm::SmallVector<mlir::Operation *> drafts;
  /// For the loads and stores to come: the nodes that `order` has put before them.
  mlir::ArrayAttr orderedAfter;

private:
  mlir::RankedTensorType getType(Object &variable);
  void widenShape(Object &variable, Tensor value, Shapes shapes);
  bool widenRank(Object &variable, int64_t rank);
  Tensor getName(Object &variable);
  void retireBuffer(Object &variable, Tensor value);
  Size getGeneration(Object &variable);
  Tensor readView(const LoweredValue &lowered, Object &variable);

  /// For each variable that may be resized: a list of the buffers that it has had during the call.
  llvm::MapVector<Object *, Tensor> retired;
  llvm::DenseMap<Object *, Tensor> watched;
};

/// The ref, or the handle.
LoweredValue refer(Object &object);

} // namespace sluice::lower
