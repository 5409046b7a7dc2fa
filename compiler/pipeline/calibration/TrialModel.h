// A copy of the model, compiled for this machine and loaded into the compiler.
#pragma once

#include "compiler/pipeline/Options.h"
#include "compiler/pipeline/calibration/Samples.h"

namespace sluice {

class TrialModel {
public:
  using OutputReader = llvm::function_ref<void(llvm::ArrayRef<sluice_tensor>)>;

  /// `module` has yet to be optimised. Null after an error has been reported.
  static std::unique_ptr<TrialModel> compile(mlir::ModuleOp module, const Options &options,
                                             const Quantization &quantization);
  TrialModel() = default;
  TrialModel(const TrialModel &) = delete;
  TrialModel &operator=(const TrialModel &) = delete;
  ~TrialModel();

  /// Calls the entry that is calibrated. The outputs last only while they are read.
  llvm::Error call(Sample &sample, OutputReader read) const;

  /// Those that the last output has two numbers for, if there is a probe.
  std::vector<std::string> probedLayers;

private:
  llvm::Error load(mlir::ModuleOp module, const Options &options, llvm::StringRef entryName);

  const sluice_api *api = nullptr;
  sluice_instance *instance = nullptr;
  int32_t entry = 0;
};

} // namespace sluice
