#pragma once

#include "compiler/lower/OpTable.h"

namespace sluice::lower {

/// The op that `--extern` turns a node into.
llvm::ArrayRef<Lowering> getExternOps();

} // namespace sluice::lower
