// From the `llvm` dialect to machine code.
#pragma once

#include "compiler/backend/Target.h"

#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

namespace sluice {

/// It serves one thread.
class MachineCode {
public:
  explicit MachineCode(Architecture architecture);

  /// The module's functions may use the target's features, unless they list their own. Functions that are
  /// added later run on any processor of its kind.
  std::unique_ptr<llvm::Module> translate(mlir::ModuleOp module, const Target &target,
                                          llvm::LLVMContext &context) const;
  void optimize(llvm::Module &module) const;
  /// An ELF object, or assembly.
  std::string emit(llvm::Module &module, llvm::CodeGenFileType type) const;
  /// An ELF object.
  std::string assemble(llvm::StringRef text) const;

private:
  std::unique_ptr<llvm::TargetMachine> machine;
};

} // namespace sluice
