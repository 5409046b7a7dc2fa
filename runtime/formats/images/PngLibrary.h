// The binding of libpng.
#pragma once

#include "runtime/platform/Library.h"

#include <png.h>

namespace sluice::runtime {

// clang-format off
#define FOR_EACH_PNG_FUNCTION(X) \
  X(png_create_info_struct) X(png_create_read_struct) X(png_create_write_struct) \
  X(png_destroy_read_struct) X(png_destroy_write_struct) X(png_error) X(png_get_bit_depth) \
  X(png_get_channels) X(png_get_color_type) X(png_get_error_ptr) X(png_get_image_height) \
  X(png_get_image_width) X(png_get_io_ptr) X(png_get_rowbytes) X(png_get_valid) X(png_longjmp) \
  X(png_read_end) X(png_read_info) X(png_read_row) X(png_read_update_info) X(png_set_IHDR) \
  X(png_set_add_alpha) X(png_set_compression_level) X(png_set_compression_mem_level) \
  X(png_set_expand_gray_1_2_4_to_8) X(png_set_gray_to_rgb) X(png_set_interlace_handling) \
  X(png_set_longjmp_fn) X(png_set_packing) X(png_set_palette_to_rgb) X(png_set_read_fn) \
  X(png_set_rgb_to_gray_fixed) X(png_set_strip_16) X(png_set_strip_alpha) X(png_set_swap) \
  X(png_set_tRNS_to_alpha) X(png_set_write_fn) X(png_write_end) X(png_write_info) X(png_write_row)
// clang-format on

/// The functions of the library, once `openPngLibrary` has succeeded.
inline constinit struct PngLibrary {
  FOR_EACH_PNG_FUNCTION(SLUICE_DECLARE_FUNCTION) // NOLINT(readability-identifier-naming)
} libpng = {};

/// Null unless the program has the library linked in. Otherwise it is opened, only to read an input file.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const PngLibrary sluice_linked_png;

sluice_status openPngLibrary();

} // namespace sluice::runtime
