#include "compiler/pipeline/calibration/TrialModel.h"

#include "compiler/prim/quantize/Layers.h"
#include "compiler/support/Diagnostics.h"
#include "compiler/support/Errors.h"
#include "compiler/support/Files.h"
#include "dialects/common/AttributeNames.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"

#include <dlfcn.h>

using namespace mlir;

namespace sluice {

static LogicalResult runPhases(ModuleOp module, Phase first, Phase last, const PassOptions &options) {
  PassManager manager(module.getContext());
  for (int phase = static_cast<int>(first); phase <= static_cast<int>(last); ++phase)
    addPasses(manager, static_cast<Phase>(phase), getTarget(module), options);
  return manager.run(module);
}

std::unique_ptr<TrialModel> TrialModel::compile(ModuleOp module, const Options &options,
                                                const Quantization &quantization) {
  OwningOpRef<ModuleOp> copy = module.clone();
  // They describe the outputs, of which a probe adds one.
  copy.get()->removeAttr(kBatchesAttribute);
  // The real compilation gives the same warnings and remarks.
  ScopedDiagnosticHandler silencer(module.getContext(), [](Diagnostic &diagnostic) {
    return success(diagnostic.getSeverity() != DiagnosticSeverity::Error);
  });
  PassOptions passes = {.disabled = options.passes.disabled, .quantization = quantization};
  // With the real target the copy has the layers that the real compilation will find.
  if (failed(runPhases(*copy, Phase::Optimize, Phase::Optimize, passes)))
    return nullptr;
  auto model = std::make_unique<TrialModel>();
  if (auto names = copy.get()->getAttrOfType<ArrayAttr>(kProbedLayersAttribute))
    llvm::append_range(model->probedLayers,
                       llvm::map_range(names.getAsRange<StringAttr>(), std::mem_fn(&StringAttr::str)));
  std::string entryName = getEntryInterface(findCalibratedEntry(*copy)).name;
  setTarget(*copy, cantFail(TargetRequest().resolve(module.getContext())));
  if (failed(runPhases(*copy, Phase::Partition, Phase::Codegen, passes)) ||
      failed(report(model->load(*copy, options, entryName))))
    return nullptr;
  return model;
}

llvm::Error TrialModel::load(ModuleOp module, const Options &options, StringRef entryName) {
  SmallString<128> folder;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("sluice-calibration", folder))
    return makeError("cannot make a temporary folder for --calibrate: {0}", error.message());
  llvm::scope_exit removeFolder([&] { std::ignore = llvm::sys::fs::remove_directories(folder); });
  LinkOptions output = {.kind = OutputKind::Shared,
                        .path = joinPath(folder, "model.so"),
                        .name = "model",
                        .writesHeader = false,
                        .staysOnThisMachine = true,
                        .userFiles = options.output.userFiles};
  if (llvm::Error error = linkProgram(module, output))
    return error;
  void *library = dlopen(output.path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return makeError("--calibrate cannot load the model: {0}", dlerror());
  api = reinterpret_cast<sluice_api_function *>(dlsym(library, "sluice_model_api"))(SLUICE_API_VERSION);
  while (api->entry(entry)->name != entryName)
    ++entry;
  sluice_options settings = SLUICE_DEFAULT_OPTIONS;
  settings.threads = static_cast<int32_t>(options.jobs);
  settings.seed = 0;
  if (api->create(&settings, &instance) != SLUICE_OK)
    return makeError("--calibrate cannot start the model: {0}", api->error());
  return llvm::Error::success();
}

TrialModel::~TrialModel() {
  if (instance)
    api->destroy(instance);
}

llvm::Error TrialModel::call(Sample &sample, OutputReader read) const {
  auto inputs = llvm::map_to_vector<0>(sample, std::mem_fn(&runtime::Array::asTensor));
  std::vector<sluice_tensor> outputs(api->entry(entry)->output_count);
  auto sources = llvm::to_vector_of<const sluice_tensor *>(llvm::make_pointer_range(inputs));
  auto targets = llvm::to_vector(llvm::make_pointer_range(outputs));
  if (api->call(instance, entry, sources.data(), targets.data()) != SLUICE_OK)
    return makeError("--calibrate: the model fails on these inputs: {0}", api->error());
  read(outputs);
  llvm::for_each(targets, api->release);
  return llvm::Error::success();
}

} // namespace sluice
