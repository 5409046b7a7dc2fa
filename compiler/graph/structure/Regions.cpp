#include "compiler/graph/structure/Regions.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/BitVector.h"

using namespace mlir;

namespace sluice::graph {

static Operation *copyWithResults(Operation *op, TypeRange types) {
  OperationState state(op->getLoc(), op->getName(), op->getOperands(), types);
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  return OpBuilder(op).create(state);
}

Operation *setResultTypes(Operation *op, TypeRange types) {
  Operation *copy = copyWithResults(op, types);
  op->erase();
  return copy;
}

static Operation *eraseResults(Operation *op, const llvm::BitVector &unused) {
  auto kept = llvm::filter_to_vector(op->getResults(),
                                     [&](OpResult result) { return !unused[result.getResultNumber()]; });
  Operation *copy =
      copyWithResults(op, llvm::map_to_vector(kept, [](Value result) { return result.getType(); }));
  for (auto [result, replacement] : llvm::zip_equal(kept, copy->getResults()))
    result.replaceAllUsesWith(replacement);
  op->erase();
  return copy;
}

static llvm::BitVector findUnused(ValueRange values) {
  llvm::BitVector unused;
  for (Value value : values)
    unused.push_back(value.use_empty());
  return unused;
}

static void trim(IfOp op) {
  llvm::BitVector unused = findUnused(op.getResults());
  bool isEmpty = unused.all();
  for (Region &region : op->getRegions()) {
    region.front().getTerminator()->eraseOperands(unused);
    trimRegions(region.front());
    isEmpty &= region.front().without_terminator().empty();
  }
  if (isEmpty)
    op.erase();
  else
    eraseResults(op, unused);
}

static void trim(WhileOp op) {
  Block &after = op.getAfter().front();
  trimRegions(after);
  llvm::BitVector unused = findUnused(op.getResults());
  unused &= findUnused(after.getArguments());
  after.eraseArguments(unused);
  // The condition comes first.
  llvm::BitVector unyielded(1 + unused.size());
  for (unsigned index : unused.set_bits())
    unyielded.set(1 + index);
  op.getBefore().front().getTerminator()->eraseOperands(unyielded);
  trimRegions(op.getBefore().front());
  eraseResults(op, unused);
}

void trimRegions(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(llvm::reverse(block)))) {
    auto node = dyn_cast<NodeOp>(op);
    // Most identities were only there to carry control edges.
    bool isSpare = isa<DeadOp>(op) || (node && (node.getOp() == "Const" || node.getOp() == "Identity"));
    if (isSpare && op->use_empty())
      op->erase();
    else if (auto branch = dyn_cast<IfOp>(op))
      trim(branch);
    else if (auto loop = dyn_cast<WhileOp>(op))
      trim(loop);
  }
}

} // namespace sluice::graph
