// What a file says about a function or a node beside its op's own attributes.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace sluice::graph {

/// On a function or a call with `jit_compile=True`, and after inlining on each node within it. XLA's kernels
/// differ from the plain ones.
inline constexpr llvm::StringLiteral kXlaMark = "_XlaMustCompile";

/// On a function: the name of the interface that it shares with others, and whether it is the one for a CPU.
inline constexpr llvm::StringLiteral kImplementsAttribute = "implements";
inline constexpr llvm::StringLiteral kPrefersCpuAttribute = "prefers_cpu";

/// On an entry: the names of the inputs whose rank only a call tells. One that has a ranked type may also
/// come with a lower rank.
inline constexpr llvm::StringLiteral kOpenInputsAttribute = "open_inputs";

/// On a variable's node: it only stands for the variable that the saver restores from this key.
inline constexpr llvm::StringLiteral kSavedAsSetting = "_saved_as";

/// On a node that the frontend could not take apart: why.
inline constexpr llvm::StringLiteral kRefusalSetting = "_refusal";

/// On a node: the name of the gradient that replaces its op's.
inline constexpr llvm::StringLiteral kGradientNameSetting = "_gradient_op_type";

/// On the module: the gradients that the file holds, by those names. Each has
///   function  It takes the gradients of the node's outputs, and then its captures.
///   inputs    For each of its results, the input of the node that this is the gradient of.
///   captures  For each, the `key` of a variable, or the names of a `function` and of a `tensor` there.
inline constexpr llvm::StringLiteral kHeldGradientsAttribute = "graph.gradients";

/// The setting of a node that stands for the Python code of a Keras layer: the layer's name.
inline constexpr llvm::StringLiteral kPythonLayerSetting = "_python_layer";

/// On a cast that only gives an output the narrow type of mixed precision. A loss takes its input instead.
inline constexpr llvm::StringLiteral kNarrowsOutputMark = "_narrows_output";

/// On a variable, and on the optimiser's node that updates it: what the weights are then made to obey. A
/// dictionary that is empty keeps them from being negative. Otherwise their norms over the `axes` move by the
/// share `rate` into the range from `least` to `most`.
inline constexpr llvm::StringLiteral kConstraintSetting = "_constraint";
/// On an optimiser's node: before the update, the weights shrink by this times the learning rate.
inline constexpr llvm::StringLiteral kWeightDecaySetting = "_weight_decay";

} // namespace sluice::graph
