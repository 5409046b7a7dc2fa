#include "compiler/pipeline/Phases.h"

#include "compiler/backend/Backend.h"
#include "compiler/backend/host/Passes.h"
#include "compiler/graph/Passes.h"
#include "compiler/lower/Passes.h"
#include "compiler/pipeline/Dumps.h"
#include "compiler/prim/autodiff/Passes.h"
#include "compiler/prim/distribute/Passes.h"
#include "compiler/prim/quantize/Passes.h"
#include "compiler/prim/simplify/Passes.h"
#include "compiler/schedule/Passes.h"

#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace sluice {

std::optional<Phase> findPhase(StringRef name) {
  const auto *found = llvm::find(kPhaseNames, name);
  return found == std::end(kPhaseNames) ? std::nullopt
                                        : std::optional(static_cast<Phase>(found - kPhaseNames));
}

namespace {
struct Pipeline : PassList {
  void addPhase(Phase phase) const;
  void addQuantization() const;
  void addDistribution() const;
  void addFromBackends(void (Backend::*addOwn)(const PassList &) const) const {
    for (const Backend *backend : getBackends(target))
      (backend->*addOwn)(*this);
  }

  const PassOptions &options;
  const Distribution &distribution = options.distribution;
};
} // namespace

void Pipeline::addQuantization() const {
  if (const Quantization &asked = options.quantization; !asked.scheme.empty()) {
    add(createQuantizePass({asked.scheme, asked.keepFloat, asked.ranges, asked.probe}));
    addOptional(createShareEqualOpsPass());
  }
  addOptional(createSinkDequantizePass());
  addOptional(createStoreCodesPass());
  addOptional(createMultiplyCodesPass());
  addOptional(createFoldRequantizationPass());
}

void Pipeline::addDistribution() const {
  if (!distribution.devices.empty())
    add(createPlacePass({.devices = llvm::map_to_vector(distribution.devices, std::mem_fn(&DeviceName::str)),
                         .rules = distribution.rules,
                         .deviceMemory = distribution.deviceMemory,
                         .bytesPerSecond = distribution.network.bytesPerSecond,
                         .latency = distribution.network.latency,
                         .makesStages = distribution.microBatches > 1,
                         .randomSeed = distribution.randomSeed}));
  if (distribution.splitsBatch()) {
    add(createSplitBatchPass({.count = std::max(distribution.replicas, distribution.microBatches),
                              .makesReplicas = distribution.replicas > 1,
                              .compresses = distribution.compresses}));
    addOptional(createShareEqualOpsPass());
  }
  if (!distribution.devices.empty())
    add(createSplitProcessesPass({distribution.compresses}));
}

void Pipeline::addPhase(Phase phase) const {
  switch (phase) {
  case Phase::Import:
    break;
  case Phase::Prune:
    add(createBindCheckpointPass());
    add(createPrunePass({options.plainGradients}));
    add(createFreezeVariablesPass(
        {.mutablePatterns = options.mutablePatterns, .keepsWholeCheckpoint = options.keepsWholeCheckpoint}));
    add(createCheckFileAccessPass({.modelFolder = options.modelFolder,
                                   .allowsReads = options.allowsFileReads,
                                   .allowsWrites = options.allowsFileWrites,
                                   .allowsSaving = options.allowsSaving,
                                   .sharesState = options.sharesState}));
    add(createWarnAboutStatePass());
    break;
  case Phase::Order:
    add(createOrderEffectsPass({.races = options.races}));
    break;
  case Phase::Structure:
    add(createStructurePass());
    add(createShareBuffersPass());
    break;
  case Phase::Lower:
    add(createLowerPass({options.checksNumerics, options.watched, distribution.splitsBatch()}));
    break;
  case Phase::Differentiate:
    add(createDifferentiatePass({options.checksNumerics}));
    add(createPlanBatchesPass());
    break;
  case Phase::Optimize:
    addOptional(createHoistInvariantsPass());
    addOptional(createForwardVariablesPass());
    addOptional(createShareEqualOpsPass());
    addOptional(createSimplifyPass());
    addOptional(createSinkTransposesPass());
    addOptional(createSimplifyPass());
    addOptional(createSplitSpreadConvsPass());
    addOptional(createFoldIntoWeightsPass());
    addOptional(createShareEqualOpsPass());
    addOptional(createMergeProductsPass());
    addOptional(createHoistProductsPass());
    addQuantization();
    addOptional(createHoistInvariantsPass());
    break;
  case Phase::Partition:
    addDistribution();
    break;
  case Phase::Specialize:
    addFromBackends(&Backend::addSpecializePasses);
    addOptional(createHoistInvariantsPass());
    addOptional(createShareEqualOpsPass());
    addFromBackends(&Backend::addTransferPasses);
    break;
  case Phase::Fuse:
    add(createRecycleStringsPass());
    addFromBackends(&Backend::addOutliningPasses);
    add(createFusePass({.separate = options.disabled.contains("prim-fuse")}));
    addFromBackends(&Backend::addFusionPasses);
    break;
  case Phase::Schedule:
    addOptional(createOrderKernelsPass());
    addFromBackends(&Backend::addOrderingPasses);
    if (distribution.hasProcesses())
      add(createVerifyTransfersPass());
    add(createAssignBuffersPass({options.guardsBuffers}));
    break;
  case Phase::Codegen:
    add(createGenerateCodePass({options.profile}));
    addFromBackends(&Backend::addLoweringPasses);
    add(createLowerToLLVMPass());
    break;
  }
}

void addPasses(OpPassManager &manager, Phase phase, TargetAttr target, const PassOptions &options) {
  Pipeline{{manager, target, options.disabled, options.cacheFolder}, options}.addPhase(phase);
}

namespace {
/// Which passes a phase has depends on the target, which is known only once there is a module.
struct PhasePass : PassWrapper<PhasePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PhasePass)
  explicit PhasePass(Phase phase) : phase(phase) {}

  /// A target with a GPU has the passes of every back end.
  void getDependentDialects(DialectRegistry &registry) const override {
    MLIRContext context(MLIRContext::Threading::DISABLED);
    context.loadDialect<SluiceDialect>();
    OpPassManager manager(ModuleOp::getOperationName());
    addPasses(manager, phase, TargetAttr::get(&context, "native", "", "", "any", true, Precision::Float32),
              {});
    manager.getDependentDialects(registry);
  }

  void runOnOperation() override {
    OpPassManager manager(ModuleOp::getOperationName());
    addPasses(manager, phase, getTarget(getOperation()), {});
    if (failed(runPipeline(manager, getOperation())))
      return signalPassFailure();
    setPhase(getOperation(), phase);
  }

  Phase phase;
};
} // namespace

void registerPhases() {
  for (StringRef name : llvm::drop_begin(kPhaseNames))
    PassPipelineRegistration<>(
        ("sluice-" + name).str(), ("The phase " + name).str(),
        [name](OpPassManager &manager) { manager.addPass(std::make_unique<PhasePass>(*findPhase(name))); });
}

} // namespace sluice
