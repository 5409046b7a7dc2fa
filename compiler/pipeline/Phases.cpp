#include "compiler/pipeline/Phases.h"

#include "compiler/backend/cpu/Passes.h"
#include "compiler/backend/cpu/Target.h"
#include "compiler/backend/cuda/Passes.h"
#include "compiler/graph/Passes.h"
#include "compiler/lower/Passes.h"
#include "compiler/prim/autodiff/Passes.h"
#include "compiler/prim/distribute/Passes.h"
#include "compiler/prim/simplify/Passes.h"
#include "compiler/schedule/Passes.h"

using namespace mlir;

namespace sluice {

std::optional<Phase> findPhase(StringRef name) {
  const auto *found = llvm::find(kPhaseNames, name);
  return found == std::end(kPhaseNames) ? std::nullopt
                                        : std::optional(static_cast<Phase>(found - kPhaseNames));
}

bool PassOptions::usesPairs() const {
  return precision == Precision::Bf16 && cantFail(cpu::Target::get(cpu, tune)).wantsPairs;
}

namespace {
struct Pipeline {
  void addUnlessDisabled(std::unique_ptr<Pass> pass) const {
    if (!options.disabled.contains(pass->getArgument()))
      manager.addNestedPass<func::FuncOp>(std::move(pass));
  }
  void addTargetForms() const;
  void addDistribution() const;
  void add(Phase phase) const;

  PassManager &manager;
  const PassOptions &options;
  const Distribution &distribution = options.distribution;
  bool allowsTf32 = options.precision == Precision::Tf32;
};
} // namespace

/// Each kind of device has its own forms of products, so these wait until the ops have their devices.
void Pipeline::addTargetForms() const {
  if (options.usesGpu)
    manager.addNestedPass<func::FuncOp>(createChooseAlgorithmsPass({options.usesCudaLibraries, allowsTf32}));
  if (!options.usesGpu || !distribution.devices.empty()) {
    addUnlessDisabled(createWinogradPass());
    if (options.usesPairs())
      manager.addNestedPass<func::FuncOp>(createPairFactorsPass());
    addUnlessDisabled(createPackOperandsPass());
  }
  addUnlessDisabled(createHoistInvariantsPass());
  addUnlessDisabled(createShareEqualOpsPass());
}

void Pipeline::addDistribution() const {
  if (!distribution.devices.empty())
    manager.addPass(
        createPlacePass({.devices = llvm::map_to_vector(distribution.devices, std::mem_fn(&DeviceName::str)),
                         .rules = distribution.rules,
                         .deviceMemory = distribution.deviceMemory,
                         .bytesPerSecond = distribution.network.bytesPerSecond,
                         .latency = distribution.network.latency,
                         .makesStages = distribution.microBatches > 1,
                         .randomSeed = distribution.randomSeed}));
  if (distribution.splitsBatch()) {
    manager.addPass(createSplitBatchPass({.count = std::max(distribution.replicas, distribution.microBatches),
                                          .makesReplicas = distribution.replicas > 1,
                                          .compresses = distribution.compresses}));
    addUnlessDisabled(createShareEqualOpsPass());
  }
  if (!distribution.devices.empty())
    manager.addPass(createSplitProcessesPass({distribution.compresses}));
}

void addPasses(PassManager &manager, Phase phase, const PassOptions &options) {
  Pipeline{manager, options}.add(phase);
}

void Pipeline::add(Phase phase) const {
  switch (phase) {
  case Phase::Import:
    break;
  case Phase::Prune:
    manager.addPass(createBindCheckpointPass());
    manager.addPass(createPrunePass({options.plainGradients}));
    manager.addPass(createFreezeVariablesPass(
        {.mutablePatterns = options.mutablePatterns, .keepsWholeCheckpoint = options.keepsWholeCheckpoint}));
    manager.addPass(createCheckFileAccessPass({.modelFolder = options.modelFolder,
                                               .allowsReads = options.allowsFileReads,
                                               .allowsWrites = options.allowsFileWrites,
                                               .allowsSaving = options.allowsSaving,
                                               .sharesState = options.sharesState}));
    manager.addPass(createWarnAboutStatePass());
    break;
  case Phase::Order:
    manager.addPass(createOrderEffectsPass({.races = options.races}));
    break;
  case Phase::Structure:
    manager.addPass(createStructurePass());
    manager.addPass(createShareBuffersPass());
    break;
  case Phase::Lower:
    manager.addPass(createLowerPass({options.checksNumerics, options.watched, distribution.splitsBatch()}));
    break;
  case Phase::Differentiate:
    manager.addNestedPass<func::FuncOp>(createDifferentiatePass({options.checksNumerics}));
    manager.addPass(createPlanBatchesPass());
    break;
  case Phase::Optimize:
    addUnlessDisabled(createHoistInvariantsPass());
    addUnlessDisabled(createForwardVariablesPass());
    addUnlessDisabled(createShareEqualOpsPass());
    addUnlessDisabled(createSimplifyPass());
    addUnlessDisabled(createSinkTransposesPass());
    addUnlessDisabled(createSimplifyPass());
    addUnlessDisabled(createSplitSpreadConvsPass());
    addUnlessDisabled(createFoldIntoWeightsPass());
    addUnlessDisabled(createShareEqualOpsPass());
    addUnlessDisabled(createMergeProductsPass());
    addUnlessDisabled(createHoistProductsPass());
    addUnlessDisabled(createHoistInvariantsPass());
    if (!distribution.isAsked())
      addTargetForms();
    break;
  case Phase::Partition:
    if (distribution.isAsked()) {
      addDistribution();
      addTargetForms();
    }
    if (options.usesGpu)
      manager.addPass(createPartitionPass());
    break;
  case Phase::Fuse:
    manager.addNestedPass<func::FuncOp>(createRecycleStringsPass());
    manager.addNestedPass<func::FuncOp>(createFusePass({.separate = options.disabled.contains("prim-fuse")}));
    if (!options.usesGpu)
      addUnlessDisabled(createJoinKernelsPass());
    break;
  case Phase::Schedule:
    addUnlessDisabled(createOrderKernelsPass());
    addUnlessDisabled(options.usesGpu ? createDeferChecksPass() : createFindStrandsPass());
    if (distribution.hasProcesses())
      manager.addPass(createVerifyTransfersPass());
    manager.addPass(createAssignBuffersPass({options.guardsBuffers}));
    break;
  case Phase::Codegen:
    if (options.usesGpu) {
      manager.addPass(createGenerateCudaCodePass({options.cpu, options.tune, options.profile, allowsTf32}));
      manager.addPass(createLowerToNVVMPass());
      manager.addPass(createEmitPtxPass({options.gpu, options.cacheFolder}));
    } else {
      manager.addPass(createGenerateCpuCodePass({options.cpu, options.tune, options.profile}));
    }
    manager.addPass(createLowerToLLVMPass());
    break;
  }
}

} // namespace sluice
