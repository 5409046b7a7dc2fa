// What the ops that open files share.
#pragma once

#include "compiler/lower/State.h"

namespace sluice::lower {

/// The folders that a node is confined to, as the runtime takes them: none if it may open any file.
Tensor listFolders(State &state, graph::NodeOp node);

} // namespace sluice::lower
