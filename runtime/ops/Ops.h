// The ops that are not generated, because their work is sequential and depends on the data.
#pragma once

#include "sluice_rt.h"

#include <string_view>

extern "C" {

/// Takes f32 boxes [n,4], scores [n], and scalars for the overlap and score thresholds. Gives the i32 indices
/// [limit] of the kept boxes, padded with zeros, and their count.
sluice_op_function sluice_op_non_max_suppression;

/// Takes values [..., n]. Gives the i64 indices [..., k] of the largest in each row, largest first; of equal
/// values the earlier one comes first.
sluice_op_function sluice_op_top_k;
}

namespace sluice::runtime {

/// For the interpreter: the op called `sluice_op_` + `name`, or null.
sluice_op_function *findOp(std::string_view name);

} // namespace sluice::runtime
