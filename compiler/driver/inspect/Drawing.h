// `sluice inspect --svg`.
#pragma once

#include "compiler/driver/Roles.h"
#include "compiler/driver/Trial.h"

namespace sluice::inspect {

/// Draws how a pruned entry's inputs flow to its outputs. In a large one, each name scope is one box.
void drawEntry(graph::FuncOp entry, const ShapeMap &shapes, const Roles &roles, llvm::raw_ostream &stream);

} // namespace sluice::inspect
