// Loops that hand tensors on from step to step.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice::lower {

/// Runs `body` with each step below `count`, and gives the last state. The state's tensors keep their shapes.
Tensors recur(Size count, llvm::ArrayRef<Tensor> initial,
              llvm::function_ref<Tensors(Size step, llvm::ArrayRef<Tensor> state)> body);

/// `history[step]`, which must exist.
Tensor readStep(Tensor history, Size step);
/// Replaces `history[step]`, in place if the history is part of a loop's state.
Tensor writeStep(Tensor history, Size step, Tensor value);

} // namespace sluice::lower
