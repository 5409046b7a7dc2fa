// The rules of the `graph` ops that ODS cannot state. A node is held to its signature only once an entry
// needs it.
#include "dialects/graph/GraphOps.h"

using namespace mlir;

namespace sluice::graph {

static LogicalResult verifyContents(Block &block) {
  for (Operation &op : block.without_terminator())
    if (!isa<NodeOp, IfOp, WhileOp, DeadOp, LiveOp>(op))
      return op.emitOpError("cannot be part of a graph");
  return success();
}

static LogicalResult verifyRegion(Region &region, size_t arguments, size_t results) {
  auto end = dyn_cast<YieldOp>(region.front().back());
  if (region.getNumArguments() != arguments || !end || end.getValues().size() != results)
    return region.getParentOp()->emitOpError("needs a region that takes ")
           << arguments << " values and yields " << results;
  return verifyContents(region.front());
}

LogicalResult FuncOp::verifyRegions() {
  auto results = dyn_cast<ReturnOp>(getBody()->back());
  if (!results)
    return emitOpError("must end in graph.return");
  if (failed(verifyContents(*getBody())))
    return failure();
  if (!llvm::all_of(getBody()->getArgumentTypes(), llvm::IsaPred<TensorType>))
    return emitOpError("must take only tensors");
  if (!isEntry())
    return success();
  if (getInputsAttr().size() != getBody()->getNumArguments() || !getOutputsAttr() ||
      getOutputsAttr().size() != results.getValues().size())
    return emitOpError("must name each input and output of an entry");
  return success();
}

LogicalResult IfOp::verifyRegions() {
  return success(succeeded(verifyRegion(getThenRegion(), 0, getNumResults())) &&
                 succeeded(verifyRegion(getElseRegion(), 0, getNumResults())));
}

LogicalResult WhileOp::verifyRegions() {
  return success(succeeded(verifyRegion(getBefore(), getNumOperands(), 1 + getNumResults())) &&
                 succeeded(verifyRegion(getAfter(), getNumResults(), getNumOperands())));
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
