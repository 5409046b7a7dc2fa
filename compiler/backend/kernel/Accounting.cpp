#include "compiler/backend/kernel/Accounting.h"

#include "dialects/common/ElementTypes.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace sluice::prim;

namespace sluice::codegen {

static Int countOperations(Operation *op, const Evaluator &sizes) {
  auto count = [&](Value tensor) { return product(sizes.getShape(tensor)); };
  auto countProducts = [&](Int depth) {
    return count(op->getResult(0)) * depth * (multipliesPairs(op) ? 4 : 2);
  };
  return llvm::TypeSwitch<Operation *, Int>(op)
      .Case<MapOp, ScanOp>([&](auto typed) { return count(typed); })
      .Case([&](ReduceOp reduce) { return count(reduce.getInput()); })
      .Case([&](PoolOp pool) { return count(pool) * llvm::product_of(pool.getWindow()); })
      .Case([&](MatMulOp matmul) { return countProducts(sizes.getShape(matmul.getLhs()).back()); })
      .Case([&](ConvOp conv) {
        return countProducts(product(ArrayRef(sizes.getShape(conv.getFilter())).drop_back()));
      })
      .Case([&](WinogradOp winograd) {
        Ints shape = sizes.getShape(winograd);
        Int outputs = sizes.getShape(winograd.getTransformed()).front() -
                      sizes.getShape(winograd.getFilter()).front() + 1;
        return shape[0] * ceilDiv(shape[1], outputs) * ceilDiv(shape[2], outputs) *
               count(winograd.getTransformed()) * 2;
      })
      .Default(Int());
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
  kernel.getBody()->walk([&](Operation *op) { operations = operations + countOperations(op, sizes); });
  Int bytes = countBytes(kernel.getRoot(), sizes);
  for (Value argument : llvm::make_filter_range(kernel.getBody()->getArguments(), isTensor))
    bytes = bytes + countBytesRead(argument, sizes);
  code.call("sluice_rt_profile_work", nullptr, {code.toValue(operations), code.toValue(bytes)});
}

} // namespace sluice::codegen
