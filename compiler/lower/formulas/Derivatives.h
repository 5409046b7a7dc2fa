// For lowerings that leave a gradient to `differentiate`, or give it one that it could not find.
#pragma once

#include "compiler/prim/builder/Emitter.h"

namespace sluice::lower {

/// Marks a tensor that `differentiate` may be asked about.
Tensor watch(Tensor x);
/// The gradients of watched `xs`. Each of `dys` has the shape of its y.
Tensors getGradients(llvm::ArrayRef<Tensor> ys, llvm::ArrayRef<Tensor> dys, llvm::ArrayRef<Tensor> xs);

/// The gradients of `xs`, given `dys` for the first results of `forward`. Empty after an error.
Tensors pullBack(llvm::ArrayRef<Tensor> xs, llvm::ArrayRef<Tensor> dys,
                 llvm::function_ref<Tensors(llvm::ArrayRef<Tensor>)> forward);

/// The largest along an axis. Of equal ones, the first gets the whole gradient.
Tensor takeFirstLargest(Tensor x, int64_t axis);

/// `y`, which is an element-wise function of `xs` with these partial derivatives. All have one shape.
Tensor withSlopes(Tensor y, llvm::ArrayRef<Tensor> xs, llvm::function_ref<Tensors()> getSlopes);

} // namespace sluice::lower
