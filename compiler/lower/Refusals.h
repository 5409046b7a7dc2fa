// Why some of TensorFlow's ops are not compiled.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace sluice::lower {

struct Refusal {
  llvm::StringLiteral reason;
  /// With spaces between them. A `*` stands for any letters.
  llvm::StringLiteral ops;
};

llvm::ArrayRef<Refusal> getRefusals();

/// The first that names an op which has no lowering. Null if the op is none of TensorFlow's.
const Refusal *findRefusal(llvm::StringRef op);

} // namespace sluice::lower
