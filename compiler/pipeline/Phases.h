// The phases, in order. `Compilation` takes a model through them, and `--dump-ir FOLDER` writes the module
// after each. To run one on such a dump: `sluice-opt FOLDER/07-optimize.mlir --sluice-specialize`.
#pragma once

#include "compiler/pipeline/Distribution.h"
#include "dialects/common/Dialect.h"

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
  Specialize,
  Fuse,
  Schedule,
  Codegen
};

inline constexpr llvm::StringLiteral kPhaseNames[] = {"import",     "prune",         "order",    "structure",
                                                      "lower",      "differentiate", "optimize", "partition",
                                                      "specialize", "fuse",          "schedule", "codegen"};

/// What `--disable` takes.
inline constexpr llvm::StringLiteral kOptionalPasses[] = {"prim-hoist-invariants",
                                                          "prim-forward-variables",
                                                          "prim-simplify",
                                                          "prim-sink-transposes",
                                                          "prim-split-spread-convs",
                                                          "prim-fold-into-weights",
                                                          "prim-merge-products",
                                                          "prim-hoist-products",
                                                          "prim-sink-dequantize",
                                                          "prim-store-codes",
                                                          "prim-multiply-codes",
                                                          "prim-fold-requantization",
                                                          "prim-widen-in-tiles",
                                                          "prim-grow-in-place",
                                                          "prim-read-from-stacks",
                                                          "prim-recompute-attention",
                                                          "prim-skip-hidden-scores",
                                                          "prim-share-concat-inputs",
                                                          "prim-winograd",
                                                          "prim-pack-operands",
                                                          "prim-split-reductions",
                                                          "prim-join-short-rows",
                                                          "prim-cse",
                                                          "prim-fuse",
                                                          "prim-join-kernels",
                                                          "prim-order-kernels",
                                                          "prim-find-strands",
                                                          "prim-defer-checks"};

inline llvm::StringRef getName(Phase phase) { return kPhaseNames[static_cast<size_t>(phase)]; }
std::optional<Phase> findPhase(llvm::StringRef name);

/// What `--quantize` asks for. The fields are the options of `prim-quantize`.
struct Quantization {
  /// Empty for none.
  std::string scheme;
  llvm::SmallVector<std::string> keepFloat;
  llvm::SmallVector<double> ranges;
  std::string probe;
};

struct PassOptions {
  /// Empty if there is none.
  std::string cacheFolder;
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
  Quantization quantization;
  Distribution distribution;
};

/// `import` has no passes: it reads the file.
void addPasses(mlir::OpPassManager &manager, Phase phase, TargetAttr target, const PassOptions &options);

/// For `sluice-opt`: `--sluice-lower` and so on run one phase with the default options, for the module's
/// target.
void registerPhases();

} // namespace sluice
