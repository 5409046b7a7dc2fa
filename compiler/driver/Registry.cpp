#include "compiler/driver/Registry.h"

#include "compiler/autodiff/Passes.h"
#include "compiler/cpu/Passes.h"
#include "compiler/cuda/Passes.h"
#include "compiler/distribute/Passes.h"
#include "compiler/fuse/Passes.h"
#include "compiler/graph/Passes.h"
#include "compiler/lower/Passes.h"
#include "compiler/optimize/Passes.h"
#include "compiler/order/Passes.h"
#include "compiler/partition/Passes.h"
#include "compiler/schedule/Passes.h"
#include "dialects/graph/GraphOps.h"

using namespace mlir;

namespace sluice {

void registerDialects(DialectRegistry &registry) {
  registry.insert<graph::GraphDialect, prim::PrimDialect, exec::ExecDialect, arith::ArithDialect,
                  func::FuncDialect, LLVM::LLVMDialect, math::MathDialect, scf::SCFDialect,
                  vector::VectorDialect>();
  registerGpuDialects(registry);
}

void registerPasses() {
  registerGraphPasses();
  registerOrderPasses();
  registerLowerPasses();
  registerAutodiffPasses();
  registerOptimizePasses();
  registerDistributePasses();
  registerPartitionPasses();
  registerFusePasses();
  registerSchedulePasses();
  registerCpuPasses();
  registerCudaPasses();
}

} // namespace sluice
