#include "compiler/backend/Backend.h"
#include "compiler/backend/host/Entries.h"
#include "compiler/backend/host/Passes.h"
#include "dialects/common/Devices.h"
#include "dialects/exec/ExecOps.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace sluice {

#define GEN_PASS_DEF_GENERATECODEPASS
#include "compiler/backend/host/Passes.h.inc"

static bool multipliesAny(ModuleOp module, bool (prim::ContractionTypes::*areSuch)() const) {
  auto stopAtSuch = [&](prim::Contraction op) {
    return (op.getTypes().*areSuch)() ? WalkResult::interrupt() : WalkResult::advance();
  };
  return module.walk(stopAtSuch).wasInterrupted();
}

static LogicalResult generateProgram(ModuleOp module, bool isProfiled) {
  TargetAttr attribute = getTarget(module);
  llvm::Expected<Target> target = Target::get(attribute);
  if (!target)
    return emitError(module.getLoc()) << toString(target.takeError());
  bool usesPairs = multipliesAny(module, &prim::ContractionTypes::arePairs);
  bool usesCodes = multipliesAny(module, &prim::ContractionTypes::areCodes);
  if (!usesPairs)
    target->dropInstructions(SLUICE_BFLOAT16);
  if (!usesCodes) {
    target->dropInstructions(SLUICE_UINT8);
    target->dropInstructions(SLUICE_INT8);
  }
  for (exec::KernelOp kernel : module.getOps<exec::KernelOp>())
    if (!attribute.hasGpu() && isOnGpu(kernel.getRoot()))
      return kernel.emitOpError("is for a GPU");
  // A new module keeps the names of entries apart from those of libm and the runtime.
  OwningOpRef<ModuleOp> generated = ModuleOp::create(module.getLoc());
  codegen::Symbols symbols(*generated);
  symbols.hasIeeeExtremes = target->architecture == Architecture::Aarch64;
  host::Program program(module, isProfiled);
  auto emitKernels = [&](const Target &processor, bool dependsOnHost) {
    for (const Backend *backend : getBackends(attribute))
      if (backend->dependsOnHost() == dependsOnHost)
        backend->emitKernels(module, processor, program, symbols);
  };
  emitKernels(*target, /*dependsOnHost=*/false);
  auto entries = llvm::filter_to_vector<6>(module.getOps<func::FuncOp>(), isEntry);
  SmallVector<SmallVector<host::EntryVersion>> versions(entries.size());
  bool isPortable = Target::isPortable(attribute.getCpu());
  for (const Target &version :
       isPortable ? target->getVersions(attribute.getTune(), usesPairs || usesCodes) : std::vector{*target}) {
    if (isPortable)
      symbols.version = {version.label, version.baseProcessor, version.features};
    emitKernels(version, /*dependsOnHost=*/true);
    for (auto [entry, list] : llvm::zip_equal(entries, versions))
      list.push_back(host::emitEntryVersion(entry, program, symbols));
  }
  symbols.version.reset();
  for (auto [entry, list] : llvm::zip_equal(entries, versions))
    host::emitEntry(entry, list, symbols);
  module.getBodyRegion().takeBody(generated->getBodyRegion());
  setTarget(module, target->update(attribute));
  setProgramData(module, program.getData());
  return success();
}

namespace {
struct GenerateCodePass : impl::GenerateCodePassBase<GenerateCodePass> {
  using GenerateCodePassBase::GenerateCodePassBase;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<LLVM::LLVMDialect, math::MathDialect, scf::SCFDialect, vector::VectorDialect>();
    for (const Backend *backend : getAllBackends())
      backend->registerDialects(registry);
  }

  void runOnOperation() override {
    if (failed(generateProgram(getOperation(), profile)))
      signalPassFailure();
  }
};
} // namespace

} // namespace sluice
