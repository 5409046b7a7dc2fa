// The C header that comes with a library.
#pragma once

#include "dialects/common/Interface.h"
#include "runtime/formats/Usage.h"

namespace sluice {

/// It holds a copy of sluice.h, so that it stands alone.
void writeHeader(llvm::raw_ostream &stream, llvm::StringRef model, llvm::ArrayRef<EntryInterface> entries,
                 llvm::ArrayRef<runtime::EntryUsage> usage);

} // namespace sluice
