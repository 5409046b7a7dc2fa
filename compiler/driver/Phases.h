// The order of the passes.
#pragma once

#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringSet.h"

namespace sluice {

enum class Phase : uint8_t {
  Import,
  Prune,
  Order,
  Structure,
  Lower,
  Differentiate,
  Optimize,
  Fuse,
  Schedule,
  Codegen
};

inline constexpr llvm::StringLiteral kPhaseNames[] = {"import",   "prune",         "order",    "structure",
                                                      "lower",    "differentiate", "optimize", "fuse",
                                                      "schedule", "codegen"};

/// What `--disable` takes.
inline constexpr llvm::StringLiteral kOptionalPasses[] = {"prim-hoist-invariants",
                                                          "prim-forward-variables",
                                                          "prim-simplify",
                                                          "prim-fold-into-weights",
                                                          "prim-pack-operands",
                                                          "prim-cse",
                                                          "prim-fuse",
                                                          "prim-order-kernels"};

inline llvm::StringRef getName(Phase phase) { return kPhaseNames[static_cast<size_t>(phase)]; }
std::optional<Phase> findPhase(llvm::StringRef name);

struct PassOptions {
  std::string cpu = "native";
  std::string tune;
  llvm::StringSet<> disabled;
  llvm::SmallVector<std::string> mutablePatterns;
  std::string races = "warn";
};

/// `import` has no passes: it reads the file.
void addPasses(mlir::PassManager &manager, Phase phase, const PassOptions &options);

} // namespace sluice
