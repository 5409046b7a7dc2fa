#include "compiler/pipeline/Registry.h"

#include "compiler/backend/cpu/Passes.h"
#include "compiler/backend/cuda/Passes.h"
#include "compiler/graph/Passes.h"
#include "compiler/lower/OpList.h"
#include "compiler/lower/Passes.h"
#include "compiler/prim/autodiff/Passes.h"
#include "compiler/prim/distribute/Passes.h"
#include "compiler/prim/simplify/Passes.h"
#include "compiler/schedule/Passes.h"
#include "dialects/graph/GraphOps.h"

using namespace mlir;

namespace sluice {

void registerDialects(DialectRegistry &registry) {
  registry.insert<graph::GraphDialect, prim::PrimDialect, exec::ExecDialect, arith::ArithDialect,
                  func::FuncDialect, LLVM::LLVMDialect, math::MathDialect, scf::SCFDialect,
                  vector::VectorDialect>();
  lower::registerOpRecords(registry);
  registerGpuDialects(registry);
}

void registerPasses() {
  registerGraphPasses();
  registerLowerPasses();
  registerAutodiffPasses();
  registerSimplifyPasses();
  registerDistributePasses();
  registerSchedulePasses();
  registerCpuPasses();
  registerCudaPasses();
}

} // namespace sluice
