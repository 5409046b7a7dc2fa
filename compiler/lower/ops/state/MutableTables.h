// Lookup tables that change. Each is a variable that holds the runtime's `MutableTable`.
#pragma once

#include "compiler/lower/Node.h"

namespace sluice::lower {

/// The variable of a table, or null if the table is filled only once.
Object *findTableContent(Program &program, const Object &table);

enum class TableUse : uint8_t { Initialize, Import, Export, Find, Insert, Remove, Size };

Results lowerOnMutableTable(Node &node, TableUse use, const Object &table, Object &content);

/// Stores the table that an instance starts with: an empty one, or the checkpoint's.
void createTable(State &state, Object &content);

} // namespace sluice::lower
