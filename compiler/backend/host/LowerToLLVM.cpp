#include "compiler/backend/host/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_LOWERTOLLVMPASS
#include "compiler/backend/host/Passes.h.inc"

/// The polynomials ask for fused multiply-adds, which would be calls of libm on a processor without them.
static LogicalResult relaxFma(math::FmaOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<LLVM::FMulAddOp>(op, op.getA(), op.getB(), op.getC());
  return success();
}

namespace {
struct LowerToLLVMPass : impl::LowerToLLVMPassBase<LowerToLLVMPass> {
  /// The copies of the pass on other threads share the patterns.
  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet math(context);
    populateMathPolynomialApproximationPatterns(math, [](StringRef) { return true; });
    arith::populateCeilFloorDivExpandOpsPatterns(math);
    math.add(relaxFma);
    expansions = std::move(math);

    types = std::make_shared<LLVMTypeConverter>(context);
    RewritePatternSet patterns(context);
    populateSCFToControlFlowConversionPatterns(patterns);
    cf::populateControlFlowToLLVMConversionPatterns(*types, patterns);
    arith::populateArithToLLVMConversionPatterns(*types, patterns);
    populateMathToLLVMConversionPatterns(*types, patterns);
    populateVectorToLLVMConversionPatterns(*types, patterns);
    ub::populateUBToLLVMConversionPatterns(*types, patterns);
    conversions = std::move(patterns);
    return success();
  }

  void runOnOperation() override {
    auto keepsBlocks =
        GreedyRewriteConfig().setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled);
    if (failed(applyPatternsGreedily(getOperation(), expansions, keepsBlocks)) ||
        failed(applyFullConversion(getOperation(), LLVMConversionTarget(getContext()), conversions)))
      signalPassFailure();
  }

  std::shared_ptr<LLVMTypeConverter> types;
  FrozenRewritePatternSet expansions;
  FrozenRewritePatternSet conversions;
};
} // namespace

} // namespace sluice
