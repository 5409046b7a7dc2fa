// The `sluice` command.
#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <string>

namespace sluice {

/// `words` leaves out the program's name. Returns the exit status: 0, 1 after a failure, or 2 for wrong
/// flags.
int runCommand(llvm::ArrayRef<std::string> words);

} // namespace sluice
