#include "runtime/ops/Ops.h"

// clang-format off
#define FOR_EACH_OP(X) \
  X(as_string) X(cholesky) X(common_length) X(ctc_beam_search) X(debug_iteration) X(debug_numerics) \
  X(debug_start_loop) X(debug_watch) X(decode_base64) X(decode_csv) X(decode_raw) X(decode_wav) \
  X(edit_distance) X(encode_base64) X(encode_wav) X(example_dense) X(example_find) X(example_ragged) \
  X(example_steps) X(fingerprint) X(format_tensor) X(fourier_transform) X(gather_tree) X(hash_farm) \
  X(hash_murmur) X(hash_sip) X(icu_case) X(icu_decode) X(icu_script) X(image_decode) X(instance_seed) \
  X(jpeg_encode) X(jpeg_shape) X(list_accumulate) X(list_add) X(list_append) X(list_clear) X(list_concat) \
  X(list_element_shape) X(list_extract) X(list_gather) X(list_get) X(list_gradient) X(list_new) \
  X(list_pop) X(list_push) X(list_resize) X(list_scatter) X(list_set) X(list_shadow) X(list_size) \
  X(list_split) X(list_zeros_like) X(lu) X(mel_bank) X(merge_checkpoints) X(multinomial) \
  X(mutable_table_export) X(mutable_table_find) X(mutable_table_import) X(mutable_table_insert) \
  X(mutable_table_new) X(mutable_table_remove) X(mutable_table_size) X(non_max_suppression) \
  X(orthogonalize_rows) X(parse_tensor) X(permutation) X(png_encode) X(print) X(qr) X(queue_close) \
  X(queue_dequeue) X(queue_enqueue) X(queue_open) X(queue_restart) X(queue_size) X(random_bits) \
  X(random_binomial) X(random_gamma) X(random_poisson) X(queue_peek) X(random_normal) X(random_uniform) X(read_file) X(reader_count) X(reader_open) X(reader_read) \
  X(reader_reset) X(regex_match) X(regex_replace) X(restore) X(save) X(serialize_tensor) \
  X(sharded_filename) X(solve_lower) X(sort_rows) X(splits_to_indices) X(starts_with) X(string_case) \
  X(string_equal) X(string_join) X(string_join_rows) X(string_join_segments) X(string_length) \
  X(string_ngrams) X(string_split) X(string_split_any) X(string_strip) X(string_to_number) X(strings_are_due) X(strings_open) X(strings_recycle) X(substring) \
  X(summary_histogram) X(summary_images) X(summary_merge) X(summary_scalars) X(summary_sounds) \
  X(summary_tensor) X(table_find) X(table_index) X(text_column) X(timestamp) X(top_k) X(truncated_normal) \
  X(unicode_encode) X(unique) X(utf8_decode) X(winograd_scales) X(zlib_reader_read)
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
