// LevelDB's table format, which holds a V1 checkpoint and the index of a V2 checkpoint.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace sluice {

using RecordVisitor = llvm::function_ref<llvm::Error(llvm::StringRef key, llvm::StringRef value)>;

/// Visits the records in the order of their keys, and checks each block's CRC first.
llvm::Error readSortedTable(llvm::StringRef content, RecordVisitor visit);

} // namespace sluice
