// The order of the passes.
#pragma once

#include "compiler/pipeline/Distribution.h"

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
  Partition,
  Fuse,
  Schedule,
  Codegen
};

inline constexpr llvm::StringLiteral kPhaseNames[] = {"import", "prune",         "order",    "structure",
                                                      "lower",  "differentiate", "optimize", "partition",
                                                      "fuse",   "schedule",      "codegen"};

/// What `--disable` takes.
inline constexpr llvm::StringLiteral kOptionalPasses[] = {"prim-hoist-invariants",
                                                          "prim-forward-variables",
                                                          "prim-simplify",
                                                          "prim-sink-transposes",
                                                          "prim-split-spread-convs",
                                                          "prim-fold-into-weights",
                                                          "prim-merge-products",
                                                          "prim-hoist-products",
                                                          "prim-winograd",
                                                          "prim-pack-operands",
                                                          "prim-cse",
                                                          "prim-fuse",
                                                          "prim-join-kernels",
                                                          "prim-order-kernels",
                                                          "prim-find-strands",
                                                          "prim-defer-checks"};

inline llvm::StringRef getName(Phase phase) { return kPhaseNames[static_cast<size_t>(phase)]; }
std::optional<Phase> findPhase(llvm::StringRef name);

enum class Precision : uint8_t { Float32, Bf16, Tf32 };

struct PassOptions {
  /// Whether products are in bfloat16: it is allowed, and the processor gains by it.
  bool usesPairs() const;

  std::string cpu = "native";
  std::string tune;
  bool usesGpu = false;
  std::string gpu = "sm_80";
  bool usesCudaLibraries = true;
  /// Empty if there is none.
  std::string cacheFolder;
  Precision precision = Precision::Float32;
  bool profile = false;
  bool checksNumerics = false;
  bool guardsBuffers = false;
  /// Empty if the model is not in one.
  std::string modelFolder;
  bool allowsFileReads = false;
  bool allowsFileWrites = false;
  bool allowsSaving = false;
  bool sharesState = false;
  bool keepsWholeCheckpoint = false;
  llvm::SmallVector<std::string> watched;
  llvm::StringSet<> disabled;
  llvm::SmallVector<std::string> mutablePatterns;
  llvm::SmallVector<std::string> plainGradients;
  std::string races = "warn";
  Distribution distribution;
};

/// `import` has no passes: it reads the file.
void addPasses(mlir::PassManager &manager, Phase phase, const PassOptions &options);

} // namespace sluice
