// The rules of the `exec` ops that ODS cannot state.
#include "dialects/exec/ExecOps.h"
#include "dialects/prim/RuntimeOps.h"

using namespace mlir;

namespace sluice::exec {

static LogicalResult verifySizeCount(Operation *op, TypeRange tensors, size_t listed) {
  size_t dynamicSizes = 0;
  for (Type type : tensors) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor)
      return op->emitOpError("needs ranked tensors, not ") << type;
    dynamicSizes += tensor.getNumDynamicDims();
  }
  if (listed != dynamicSizes)
    return op->emitOpError("needs ") << dynamicSizes << " dynamic sizes, but has " << listed;
  return success();
}

static LogicalResult verifyCounted(Operation *op, Value buffer) {
  if (!isa_and_nonnull<InputOp, OutputOp, WeightsOp, ArenaOp, ViewOp, AddressOp>(buffer.getDefiningOp()))
    return success();
  return op->emitOpError("needs a counted buffer");
}

LogicalResult KernelOp::verifyRegions() {
  auto sizes =
      llvm::drop_begin(getBody()->getArgumentTypes(),
                       llvm::count_if(getBody()->getArgumentTypes(), llvm::IsaPred<RankedTensorType>));
  if (!llvm::all_of(sizes, [](Type type) { return type.isSignlessInteger(64); }))
    return emitOpError("must take tensors, then i64 sizes");
  auto yield = dyn_cast<prim::YieldOp>(getBody()->back());
  if (!yield)
    return emitOpError("must end in prim.yield");
  return prim::verifyKernelBody(*this, getKind(), yield.getValue().getType());
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  auto kernel = symbolTable.lookupNearestSymbolFrom<KernelOp>(*this, getKernelAttr());
  if (!kernel)
    return emitOpError("needs a kernel ") << getKernelAttr();
  size_t tensors = llvm::count_if(kernel.getBody()->getArgumentTypes(), llvm::IsaPred<RankedTensorType>);
  size_t sizes = kernel.getBody()->getNumArguments() - tensors;
  if (getInputs().size() != tensors || getSizes().size() != sizes)
    return emitOpError("must pass ") << tensors << " buffers and " << sizes << " sizes";
  for (auto [index, input] : llvm::enumerate(getInputs()))
    if ((input == getOutput()) != (kernel.getInPlace() == index))
      return emitOpError("must not write a buffer that it reads, but for the kernel's `in_place`");
  return success();
}

LogicalResult CallOp::verify() {
  FunctionType signature = getSignature();
  if (failed(prim::verifyRuntimeCall(*this, getCallee(), signature.getInputs(), signature.getResults())))
    return failure();
  bool allocates = !getMade().empty();
  if (signature.getNumInputs() != getInputs().size() ||
      (allocates ? 0 : signature.getNumResults()) != getOutputs().size())
    return emitOpError("needs one type for each buffer");
  SmallVector<Type> tensors(signature.getInputs());
  if (!allocates)
    llvm::append_range(tensors, signature.getResults());
  else if (failed(
               verifySizeCount(*this, signature.getResults(), getMade().size() - signature.getNumResults())))
    return failure();
  return verifySizeCount(*this, tensors, getSizes().size());
}

LogicalResult TransferOp::verify() { return verifySizeCount(*this, getTensorType(), getSizes().size()); }

LogicalResult AddressOp::verify() { return verifyCounted(*this, getCounted()); }

LogicalResult InputOp::verify() { return verifySizeCount(*this, getTensorType(), getSizes().size()); }

LogicalResult OutputOp::verify() { return verifySizeCount(*this, getTensorType(), getSizes().size()); }

LogicalResult BytesOp::verify() { return verifySizeCount(*this, getTensorType(), getSizes().size()); }

LogicalResult RetainOp::verify() { return verifyCounted(*this, getBuffer()); }

LogicalResult OwnOp::verify() { return verifyCounted(*this, getShared()); }

LogicalResult ReleaseOp::verify() { return verifyCounted(*this, getBuffer()); }

LogicalResult LoadOp::verify() { return verifySizeCount(*this, getTensorType(), getSizes().size()); }

LogicalResult LoadOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return prim::verifyVariableUse(*this, getVariableAttr(), getTensorType(), symbolTable);
}

LogicalResult StoreOp::verify() {
  if (failed(verifyCounted(*this, getBuffer())))
    return failure();
  return verifySizeCount(*this, getTensorType(), getSizes().size());
}

LogicalResult StoreOp::verifySymbolUses(SymbolTableCollection &symbolTable) {
  return prim::verifyVariableUse(*this, getVariableAttr(), getTensorType(), symbolTable);
}

} // namespace sluice::exec
