// Looking keys up in the index that `table_index` makes.
#pragma once

#include "runtime/ops/Call.h"

namespace sluice::runtime {

/// The position of `text` among the strings of the input `keys`, whose index is the next input. -1 if it is
/// not there.
int64_t findKey(const Call &call, int64_t keys, std::string_view text);

} // namespace sluice::runtime
