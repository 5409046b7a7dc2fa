// Gradients that the file puts in the place of an op's own.
//
// Each node that has one is followed by a `_CustomGradient`, which takes over its name. That passes the
// node's outputs on, and lists the tensors that get a gradient and those that the gradient's function `f`
// captures. Where the file lacks the function, a `refusal` says so, which is an error only if a gradient
// arrives.
#pragma once

#include "dialects/graph/Nodes.h"

#include "llvm/Support/GlobPattern.h"

namespace sluice::graph {

/// The inputs of such a node that get a gradient.
mlir::ValueRange getGradientTargets(NodeOp node);

/// Adds those nodes to the file's graph and functions, but not for the nodes and gradients that `plain`
/// names.
void addCustomGradients(mlir::SymbolTable &symbols, SignatureTable &signatures,
                        llvm::ArrayRef<llvm::GlobPattern> plain);

/// Takes those out of a flat function again that none of its gradients can pass.
void dropIdleGradients(FuncOp function);

/// For the flat copy of a gradient's function, whose nodes a second gradient may pass.
void refuseIdleGradients(FuncOp function);

} // namespace sluice::graph
