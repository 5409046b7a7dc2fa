// The back ends: all that knows a kind of device. They take portable `prim`, give its contractions the forms
// that their kernels want, and after scheduling turn each `exec.kernel` into code.
//
// A target has one back end for each kind of device in it. For `--target cuda` these are CUDA's, for the
// kernels on the GPU, and the CPU's, for those that stay on the host. host/ writes the entries that launch
// both kinds, and link/ makes the program.
#pragma once

#include "compiler/backend/Program.h"
#include "compiler/backend/Target.h"
#include "compiler/backend/kernel/Code.h"

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringSet.h"

namespace sluice {

/// The passes of a phase, as they are being collected.
struct PassList {
  void add(std::unique_ptr<mlir::Pass> pass) const;
  /// For an optimisation, which `--disable` may leave out.
  void addOptional(std::unique_ptr<mlir::Pass> pass) const;

  mlir::OpPassManager &manager;
  TargetAttr target;
  const llvm::StringSet<> &disabled;
  /// Where a pass may keep what takes long to make. Empty if there is no such place.
  llvm::StringRef cacheFolder;
};

class Backend {
public:
  virtual ~Backend() = default;

  virtual void registerDialects(mlir::DialectRegistry &registry) const {}
  /// The files beside the compiler that its output depends on. An error says what to install.
  virtual llvm::Expected<std::vector<std::string>> findTools() const { return std::vector<std::string>(); }

  /// Choose algorithms and layouts for the contractions on its device.
  virtual void addSpecializePasses(const PassList &passes) const = 0;
  /// Move tensors into its device's memory.
  virtual void addTransferPasses(const PassList &passes) const {}
  /// Form the kernels that the portable pass would not find.
  virtual void addOutliningPasses(const PassList &passes) const {}
  /// These two follow the portable passes that form kernels and that order them.
  virtual void addFusionPasses(const PassList &passes) const {}
  virtual void addOrderingPasses(const PassList &passes) const {}

  /// Gives `program` a launcher for each kernel on its device, in code for the processor `host`.
  virtual void emitKernels(mlir::ModuleOp module, const Target &host, host::Program &program,
                           codegen::Symbols &symbols) const = 0;
  /// Whether its launchers have to be written again for each version of a portable program.
  virtual bool dependsOnHost() const { return false; }
  /// Take what `emitKernels` has written down to the `llvm` dialect, or to the device's own code.
  virtual void addLoweringPasses(const PassList &passes) const {}
};

/// Each is defined in its own folder.
const Backend &getCpuBackend();
const Backend &getCudaBackend();

/// The CPU's comes last.
llvm::SmallVector<const Backend *> getBackends(TargetAttr target);
llvm::SmallVector<const Backend *> getAllBackends();

} // namespace sluice
