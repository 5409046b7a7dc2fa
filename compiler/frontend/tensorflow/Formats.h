// The files that TensorFlow keeps a graph in. Each holds the one before it.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace sluice {

enum class ModelFormat : uint8_t { GraphDef, MetaGraph, SavedModel };

inline llvm::StringRef getName(ModelFormat format) {
  constexpr llvm::StringLiteral kNames[] = {"GraphDef", "MetaGraph", "SavedModel"};
  return kNames[static_cast<size_t>(format)];
}

} // namespace sluice
