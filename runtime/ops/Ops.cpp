#include "runtime/ops/Ops.h"

#define SLUICE_RUNTIME_OP(name, ...) extern "C" sluice_op_function sluice_op_##name;
#define SLUICE_LINKED_OP(...)
#include "sluice_ops.def"

namespace sluice::runtime {

sluice_op_function *findOp(std::string_view name) {
  static constexpr std::pair<std::string_view, sluice_op_function *> kOps[] = {
#define SLUICE_RUNTIME_OP(name, ...) {#name, sluice_op_##name},
#define SLUICE_LINKED_OP(...)
#include "sluice_ops.def"
  };
  for (auto [known, function] : kOps)
    if (known == name)
      return function;
  return nullptr;
}

} // namespace sluice::runtime
