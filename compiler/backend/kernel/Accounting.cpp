#include "compiler/backend/kernel/Accounting.h"

#include "dialects/common/ElementTypes.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::codegen {

static Int countOperations(Primitive op, const Evaluator &sizes) {
  Work work = op.getWork();
  if (work.operations == 0)
    return 0;
  return work.countAllTerms<Int>([&](Value tensor) { return sizes.getShape(tensor); }) * work.operations;
}

static Int countBytes(Value tensor, const Evaluator &sizes) {
  return product(sizes.getShape(tensor)) * getElementBytes(getElement(tensor));
}

/// A slice or a gather reads only as much as it gives.
static Int countBytesRead(Value tensor, const Evaluator &sizes) {
  Int bytes = 0;
  for (OpOperand &use : tensor.getUses()) {
    Operation *user = use.getOwner();
    if (isa<ReshapeOp>(user))
      bytes = bytes + countBytesRead(user->getResult(0), sizes);
    else
      bytes =
          bytes + countBytes(isa<SliceOp, GatherOp>(user) && use.getOperandNumber() == 0 ? user->getResult(0)
                                                                                         : tensor,
                             sizes);
  }
  return hasExtents(tensor) ? min(bytes, countBytes(tensor, sizes)) : bytes;
}

void reportWork(exec::KernelOp kernel, Code &code, const Evaluator &sizes) {
  Int operations = 0;
  kernel.getBody()->walk([&](Primitive op) { operations = operations + countOperations(op, sizes); });
  Int bytes = countBytes(kernel.getRoot(), sizes);
  for (Value argument : llvm::make_filter_range(kernel.getBody()->getArguments(), isTensor))
    bytes = bytes + countBytesRead(argument, sizes);
  code.call("sluice_rt_profile_work", nullptr, {code.toValue(operations), code.toValue(bytes)});
}

} // namespace sluice::codegen
