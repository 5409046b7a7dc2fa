#include "compiler/backend/cuda/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_LOWERTONVVMPASS
#include "compiler/backend/cuda/Passes.h.inc"

void registerGpuDialects(DialectRegistry &registry) { registry.insert<gpu::GPUDialect, NVVM::NVVMDialect>(); }

static LogicalResult convertToNVVM(gpu::GPUModuleOp kernels) {
  LLVMTypeConverter types(kernels.getContext());
  RewritePatternSet patterns(kernels.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  ub::populateUBToLLVMConversionPatterns(types, patterns);
  populateGpuToNVVMConversionPatterns(types, patterns, /*benefit=*/0);
  // What is left of `math` has instructions, which are better than the calls of libdevice above.
  populateMathToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget target(*kernels.getContext());
  target.addLegalDialect<NVVM::NVVMDialect>();
  target.addLegalOp<gpu::GPUModuleOp>();
  return applyFullConversion(kernels, target, std::move(patterns));
}

namespace {
struct LowerToNVVMPass : impl::LowerToNVVMPassBase<LowerToNVVMPass> {
  void runOnOperation() override {
    for (gpu::GPUModuleOp kernels : getOperation().getOps<gpu::GPUModuleOp>())
      if (failed(convertToNVVM(kernels)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace sluice
