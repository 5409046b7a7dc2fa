#include "runtime/ops/Ops.h"

// clang-format off
#define FOR_EACH_OP(X) \
  X(gather_tree) X(non_max_suppression) X(top_k) \
  X(list_add) X(list_concat) X(list_gather) X(list_get) X(list_gradient) X(list_new) X(list_pop) X(list_push) \
  X(list_resize) X(list_scatter) X(list_set) X(list_size) X(list_split) X(list_zeros_like) \
  X(multinomial) X(permutation) X(random_bits) X(random_normal) X(random_uniform) X(truncated_normal) \
  X(sharded_filename) X(starts_with) X(string_equal) X(string_join) X(string_split) X(string_to_number) \
  X(table_find) X(table_index) X(text_column) X(unique) \
  X(merge_checkpoints) X(read_file) X(restore) X(save)
// clang-format on

#define DECLARE_OP(op) extern "C" sluice_op_function sluice_op_##op;
FOR_EACH_OP(DECLARE_OP)

namespace sluice::runtime {

sluice_op_function *findOp(std::string_view name) {
#define LIST_OP(op) {#op, sluice_op_##op},
  static constexpr std::pair<std::string_view, sluice_op_function *> kOps[] = {FOR_EACH_OP(LIST_OP)};
  for (auto [known, function] : kOps)
    if (known == name)
      return function;
  return nullptr;
}

} // namespace sluice::runtime
