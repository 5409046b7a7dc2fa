// From the `llvm` dialect to x86-64 machine code.
#pragma once

#include "compiler/backend/cpu/Target.h"

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace sluice::cpu {

class Backend {
public:
  explicit Backend(Target target);

  /// The module's functions may use the target's features, unless they list their own. Functions that are
  /// added later run on any x86-64.
  std::unique_ptr<llvm::Module> translate(mlir::ModuleOp module, llvm::LLVMContext &context) const;
  void optimize(llvm::Module &module) const;
  /// An ELF object, or assembly.
  std::string emit(llvm::Module &module, llvm::CodeGenFileType type) const;

private:
  Target target;
  std::unique_ptr<llvm::TargetMachine> machine;
};

} // namespace sluice::cpu
