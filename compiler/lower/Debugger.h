// Adds what `--check-numerics` and `--watch` ask for after each node. Without them it adds nothing.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

class Debugger {
public:
  explicit Debugger(State &state) : state(state), options(state.program.debugging) {}

  void startLoop() const;
  void enterRegion(bool isFirst);
  void leaveRegion();

  /// The present values of the variables that the node updates. Call it before the node, and give them to
  /// `inspect`.
  llvm::SmallVector<Tensor> loadUpdated(const Node &node) const;
  void inspect(const Node &node, llvm::ArrayRef<Tensor> updated);

private:
  void check(const Node &node, llvm::ArrayRef<Tensor> updated) const;
  void watch(const Node &node);

  State &state;
  Debugging &options;
  /// Of the loops around the emitter.
  Shape iterations;
};

} // namespace sluice::lower
