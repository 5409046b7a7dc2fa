// What `--grad`, `--loss` and `--minimize` add to a flat entry.
//
// A request's `training` holds:
//   of            the loss, or with `loss` the prediction
//   loss          its `kind` and parameters
//   penalty       a scalar that is added to that
//   labels        the tensor that holds them. Without it they are an input
//   labels_shape  that input's shape, if it is given
//   optimizer     its `kind` and parameters. Without it, nothing is trained
//   rate          the `kind` of schedule, or "constant", and its parameters, with those of a warm-up
//   train         the patterns of what to train
//   fixed         the nodes that the file marks as not trainable
//   updates       the nodes that the file marks to run with each step
//   clip          the largest norm of all gradients together
#pragma once

#include "compiler/graph/NamedTensors.h"
#include "dialects/graph/Signatures.h"

namespace sluice::graph {

/// The name of the input that `--loss` adds.
inline constexpr llvm::StringLiteral kLabelsName = "labels";

/// `symbols` has the file's graph, which `prepareVariables` has seen.
mlir::LogicalResult addGradientsAndTraining(FuncOp entry, RequestOp request, const NamedTensors &named,
                                            mlir::SymbolTable &symbols, SignatureTable &signatures);

} // namespace sluice::graph
