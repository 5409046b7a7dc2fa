// Reads and writes variables for one entry, and gives refs and their views their meaning.
#pragma once

#include "compiler/lower/Program.h"

namespace sluice::lower {

class State {
public:
  /// How the shape of a new value may differ from the variable's.
  enum class Shapes : uint8_t {
    MustMatch,
    /// A size that is declared holds, unless the new one is known to differ. TensorFlow's Python checks that.
    AsDeclared,
    Any,
  };

  State(Emitter &emit, Program &program) : emit(emit), program(program) {}

  /// Call it first, at the top of the entry.
  void start();

  Condition hasValue(Object &variable);
  /// Fails with `status` if the variable is empty.
  Tensor load(Object &variable, prim::Status status = prim::Status::FailedPrecondition);
  /// `value` has the shape that the variable has been loaded with.
  void store(Object &variable, Tensor value);
  void assign(Object &variable, Tensor value, Shapes shapes);

  /// What a node gets that computes with a datum: for a ref or a view, the variable's present value.
  Tensor read(const Datum &datum);
  /// The view of a ref. Any other datum is its own.
  Datum view(const Datum &datum);
  /// Runs `visit` on the one object that a ref or a handle stands for, in a branch for each that it may.
  Data dispatch(const Datum &handle, llvm::function_ref<Data(const Datum &)> visit);

  Emitter &emit;
  Program &program;
  /// For the loads and stores to come: the nodes that `order` has put before them.
  mlir::Attribute orderedAfter;

private:
  mlir::RankedTensorType getType(Object &variable);
  void widenShape(Object &variable, Tensor value, Shapes shapes);
  void retireBuffer(Object &variable, Tensor value);
  Size getGeneration(Object &variable);
  Tensor readView(const Datum &datum, Object &variable);

  /// For each variable that may be resized: a list of the buffers that it has had during the call.
  llvm::DenseMap<Object *, Tensor> retired;
};

/// The ref, or the handle.
Datum refer(Object &object);

} // namespace sluice::lower
