// The inputs that `--calibrate` names, cut into calls.
#pragma once

#include "dialects/common/Interface.h"
#include "runtime/formats/arrays/Array.h"

#include "llvm/Support/Error.h"

namespace sluice {

/// One array for each input of an entry.
using Sample = std::vector<runtime::Array>;

/// An array with one axis more than its input holds a call in each row. Any other is cut into the batches
/// that the input takes, or is given to every call if it is just one such batch. There is at least one
/// sample.
llvm::Expected<std::vector<Sample>> readSamples(const std::string &path, llvm::ArrayRef<Port> inputs);

} // namespace sluice
