// All that the code generator knows about a processor. An `InstructionSet` fills it in.
#pragma once

#include "dialects/common/Dialect.h"
#include "sluice.h"

#include "llvm/Support/Error.h"

namespace sluice {

inline constexpr int64_t kLineBytes = 64;

enum class Architecture : uint8_t { X86, Aarch64 };

/// That of the machine on which the compiler runs.
Architecture getOwnArchitecture();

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
  enum Form : uint8_t {
    /// It takes the sum and both factors.
    Accumulates,
    /// It takes the factors, and gives their products' totals.
    GivesTotals,
    /// It takes the products, and gives their totals.
    AddsProducts,
  };
  Form form = Accumulates;
};

struct Target {
  /// Whether `cpu` stands for several versions.
  static bool isPortable(llvm::StringRef cpu);
  /// The name of a processor that nearly every machine of this architecture is at least as new as.
  static llvm::StringRef getBaseline(Architecture architecture);

  /// `cpu` is `native`, a portable name, which gives its oldest version, or a name that LLVM knows. `tune`,
  /// if not empty, is the processor to shape vectors and tiles for; LLVM splits vectors that `cpu` cannot
  /// hold.
  static llvm::Expected<Target> get(llvm::StringRef cpu, llvm::StringRef tune = "");
  static llvm::Expected<Target> get(TargetAttr attribute);
  /// One for each of the runtime's levels, oldest first. Some levels are only for products of pairs or codes.
  std::vector<Target> getVersions(llvm::StringRef tune, bool withDots) const;

  /// `attribute` with the features of this processor, which are all that the linker needs.
  TargetAttr update(TargetAttr attribute) const;

  /// Without signs, separated by commas.
  std::string getEnabledFeatures() const;
  /// Null if the processor has none for these factors and for vectors of so many bits.
  const DotInstruction *findInstruction(sluice_dtype left, sluice_dtype right, int64_t bits) const;
  bool has(llvm::StringRef feature) const;
  /// For a program that has no use for the instructions on such factors, and so should not ask for them.
  void dropInstructions(sluice_dtype left);
  int64_t getLanes(int64_t elementBytes) const { return vectorBytes / elementBytes; }

  Architecture architecture = Architecture::X86;
  std::string name = "x86-64";
  /// For LLVM: the processor whose features `features` start from, and the one to schedule for, if that
  /// differs.
  std::string baseProcessor = "x86-64";
  std::string scheduledFor;
  /// Tells the versions of a portable program apart.
  std::string label;
  /// As LLVM takes them: `+avx2,-avx512f`.
  std::string features;
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  /// The smallest of its generation, so that a program does not depend on the machine that compiled it.
  int64_t secondLevelCacheBytes = 256 << 10;
  /// The processor that is tuned for, or one that a portable program may meet, multiplies pairs.
  bool wantsPairs = false;
  /// It has an instruction that widens float16.
  bool widensHalves = false;
  /// A multiply-add can take any one lane of a register for all its lanes.
  bool multipliesByLane = false;
};

} // namespace sluice
