// What an architecture tells `Target` about its processors.
#pragma once

#include "compiler/backend/Target.h"

namespace sluice {

class InstructionSet {
public:
  virtual ~InstructionSet() = default;

  virtual llvm::StringRef getPortableName() const = 0;
  /// It is also the oldest version of a portable program.
  virtual llvm::StringRef getBaseline() const = 0;
  /// With signs and commas. Nothing if it has no processor of this name.
  virtual std::optional<std::string> findFeatures(llvm::StringRef cpu) const = 0;
  /// The name and the features of this machine's processor, which must be one of its own.
  virtual std::pair<std::string, std::string> findNative() const = 0;
  /// Vectors and tiles are shaped for a processor that has the features `tuned`.
  virtual Target describe(llvm::StringRef name, llvm::StringRef features, llvm::StringRef tuned) const = 0;
  /// The names and the features of a portable program's versions.
  virtual std::vector<std::pair<std::string, std::string>> listVersions(bool withDots) const = 0;
  virtual llvm::ArrayRef<DotInstruction> getDotInstructions() const = 0;
};

/// Each is defined in its own folder of cpu/.
const InstructionSet &getX86();
const InstructionSet &getAarch64();

} // namespace sluice
