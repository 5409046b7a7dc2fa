// All that the code generator knows about a processor. An instruction set, such as cpu/x86/, fills it in.
#pragma once

#include "dialects/common/Dialect.h"
#include "sluice.h"

#include "llvm/Support/Error.h"

namespace sluice {

inline constexpr int64_t kLineBytes = 64;

/// What the user asks for. `native` and the like have not been looked up yet.
struct TargetRequest {
  llvm::Expected<TargetAttr> resolve(mlir::MLIRContext *context) const;

  std::string cpu = "native";
  std::string tune;
  bool usesGpu = false;
  std::string gpu = "sm_80,sm_90";
  bool usesLibraries = true;
  Precision precision = Precision::Float32;
};

/// An instruction that adds several products to each lane of a sum. Plain multiply-adds need no entry.
struct DotInstruction {
  sluice_dtype left;
  sluice_dtype right;
  /// Of its vectors.
  int64_t bits;
  llvm::StringLiteral intrinsic;
  /// What a processor needs for it.
  llvm::StringLiteral feature;
  /// Otherwise it takes no sum, and gives only the products' total.
  bool accumulates = true;
};

struct Target {
  static constexpr llvm::StringLiteral kPortable = "portable";

  /// `cpu` is `native`, `portable`, which stands for its oldest version, or a name that LLVM knows. `tune`,
  /// if not empty, is the processor to shape vectors and tiles for; LLVM splits vectors that `cpu` cannot
  /// hold.
  static llvm::Expected<Target> get(llvm::StringRef cpu, llvm::StringRef tune = "");
  static llvm::Expected<Target> get(TargetAttr attribute);
  /// One for each of the runtime's levels, oldest first. The last level is only for products of pairs or
  /// codes.
  static std::vector<Target> getPortable(llvm::StringRef tune, bool withDots);

  /// `attribute` with the features of this processor, which are all that the linker needs.
  TargetAttr update(TargetAttr attribute) const;

  /// Without signs, separated by commas.
  std::string getEnabledFeatures() const;
  /// Null if the processor has none for these factors and for vectors of so many bits.
  const DotInstruction *findInstruction(sluice_dtype left, sluice_dtype right, int64_t bits) const;
  bool has(llvm::StringRef feature) const;
  /// Whether it has an instruction that widens float16.
  bool widensHalves() const;
  /// For a program that has no use for the instructions on such factors, and so should not ask for them.
  void dropInstructions(sluice_dtype left);
  /// Tells the versions of a portable program apart.
  std::string getLabel() const;
  int64_t getLanes(int64_t elementBytes) const { return vectorBytes / elementBytes; }

  std::string name = "x86-64";
  /// As LLVM takes them: `+avx2,-avx512f`.
  std::string features;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// The smallest of its generation, so that a program does not depend on the machine that compiled it.
  int64_t secondLevelCacheBytes = 256 << 10;
  /// The processor that is tuned for, or one that a portable program may meet, multiplies pairs.
  bool wantsPairs = false;
};

} // namespace sluice
