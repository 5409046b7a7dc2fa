#include "runtime/ops/Ops.h"

namespace sluice::runtime {

sluice_op_function *findOp(std::string_view name) {
  if (name == "non_max_suppression")
    return sluice_op_non_max_suppression;
  if (name == "top_k")
    return sluice_op_top_k;
  return nullptr;
}

} // namespace sluice::runtime
