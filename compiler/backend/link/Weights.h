// The weights never pass through LLVM or lld, which would each hold a copy. Those see a section that only
// reserves the addresses, as `.bss` does. The bytes are then streamed to the end of the linked file, and its
// headers are made to point there.
#pragma once

#include "compiler/backend/Target.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/Support/Error.h"

namespace sluice {

/// Assembly that defines `kWeightsSymbol` in such a section.
std::string reserveWeights(llvm::ArrayRef<mlir::ElementsAttr> weights, bool isLoadable,
                           Architecture architecture);

/// For lld. On aarch64 it puts the section last, as a flag of the section does on x86-64.
std::string getWeightsScript();

/// Changes an ELF file that has such a section, so that the weights are expected right after its last byte.
/// Returns the number of their bytes, which is 0 if the linker has dropped the section.
llvm::Expected<uint64_t> expectWeights(std::string &elf);

/// Each starts at the next multiple of `kWeightsAlignment`. Lazy ones are computed a few at a time.
void writeWeights(llvm::raw_ostream &stream, llvm::ArrayRef<mlir::ElementsAttr> weights);

} // namespace sluice
