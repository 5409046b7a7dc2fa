// LLVM takes most of the compile time, and works on one module with one thread. So a large module is cut into
// shards, which compile side by side. The cuts depend only on the module, and so the output does not depend
// on the threads.
#pragma once

#include "mlir/IR/MLIRContext.h"
#include "llvm/IR/Module.h"

namespace sluice {

/// Optimizes the module and returns its ELF objects. `threads` lends its pool.
std::vector<std::string> compileInShards(std::unique_ptr<llvm::Module> module, mlir::MLIRContext *threads);

} // namespace sluice
