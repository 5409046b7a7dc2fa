// The rules of the `graph` ops that ODS cannot state. A node is held to its signature only once an entry
// needs it.
#include "dialects/graph/GraphOps.h"

using namespace mlir;

namespace sluice::graph {

LogicalResult FuncOp::verifyRegions() {
  auto results = dyn_cast<ReturnOp>(getBody()->back());
  if (!results)
    return emitOpError("must end in graph.return");
  for (Operation &op : getBody()->without_terminator())
    if (!isa<NodeOp, ReadOp, WriteOp>(op))
      return op.emitOpError("cannot be part of a graph");
  if (!llvm::all_of(getBody()->getArgumentTypes(), llvm::IsaPred<TensorType>))
    return emitOpError("must take only tensors");
  if (!isEntry())
    return success();
  if (getInputsAttr().size() != getBody()->getNumArguments() || !getOutputsAttr() ||
      getOutputsAttr().size() != results.getValues().size())
    return emitOpError("must name each input and output of an entry");
  return success();
}

static LogicalResult verifyVariableUse(Operation *op, FlatSymbolRefAttr variable,
                                       SymbolTableCollection &symbols) {
  if (symbols.lookupNearestSymbolFrom<VariableOp>(op, variable))
    return success();
  return op->emitOpError("needs a variable ") << variable;
}

LogicalResult ReadOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifyVariableUse(*this, getVariableAttr(), symbolTable);
}

LogicalResult WriteOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return verifyVariableUse(*this, getVariableAttr(), symbolTable);
}

LogicalResult RequestOp::verify() {
  if (getInputs().size() != getFeeds().size() || getInputs().size() != getShapes().size() ||
      !llvm::all_of(getShapes().getAsValueRange<TypeAttr>(), llvm::IsaPred<TensorType>))
    return emitOpError("needs one feed and one tensor type for each input");
  if (getOutputs().size() != getFetches().size())
    return emitOpError("needs one fetch for each output");
  return success();
}

} // namespace sluice::graph
