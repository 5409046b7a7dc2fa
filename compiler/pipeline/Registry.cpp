#include "compiler/pipeline/Registry.h"

#include "compiler/backend/Backend.h"
#include "compiler/backend/cpu/Passes.h"
#include "compiler/backend/cuda/Passes.h"
#include "compiler/backend/host/Passes.h"
#include "compiler/graph/Passes.h"
#include "compiler/lower/OpList.h"
#include "compiler/lower/Passes.h"
#include "compiler/pipeline/Phases.h"
#include "compiler/prim/autodiff/Passes.h"
#include "compiler/prim/distribute/Passes.h"
#include "compiler/prim/quantize/Passes.h"
#include "compiler/prim/simplify/Passes.h"
#include "compiler/schedule/Passes.h"
#include "dialects/exec/ExecOps.h"
#include "dialects/graph/GraphOps.h"

using namespace mlir;

namespace sluice {

void registerDialects(DialectRegistry &registry) {
  registry.insert<SluiceDialect, graph::GraphDialect, prim::PrimDialect, exec::ExecDialect,
                  arith::ArithDialect, func::FuncDialect, LLVM::LLVMDialect, math::MathDialect,
                  scf::SCFDialect, vector::VectorDialect>();
  lower::registerOpRecords(registry);
  for (const Backend *backend : getAllBackends())
    backend->registerDialects(registry);
}

std::unique_ptr<MLIRContext> createContext() {
  DialectRegistry registry;
  registerDialects(registry);
  auto context = std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->loadDialect<graph::GraphDialect>();
  return context;
}

void registerPasses() {
  registerGraphPasses();
  registerLowerPasses();
  registerAutodiffPasses();
  registerSimplifyPasses();
  registerQuantizePasses();
  registerDistributePasses();
  registerSchedulePasses();
  registerHostPasses();
  registerCpuPasses();
  registerCudaPasses();
  registerPhases();
}

} // namespace sluice
