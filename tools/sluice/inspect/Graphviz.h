// Lays a drawing out with Graphviz's program `dot`.
#pragma once

#include "tools/sluice/inspect/Drawing.h"

namespace sluice::inspect {

llvm::Error writeSvg(const Drawing &drawing, llvm::StringRef path);

} // namespace sluice::inspect
