// The ops that are not generated, because their work is sequential and depends on the data. Each definition
// says what it takes and gives. Integers are i64 unless it says otherwise.
#pragma once

#include "sluice_rt.h"

#include <string_view>

namespace sluice::runtime {

/// For the interpreter: the op called `sluice_op_` + `name`, or null.
sluice_op_function *findOp(std::string_view name);

} // namespace sluice::runtime
