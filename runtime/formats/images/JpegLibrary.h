// The binding of libjpeg. It reports an error by a jump, so the functions that the jump leaves must own
// nothing.
#pragma once

#include "runtime/platform/Library.h"

#include <csetjmp>
#include <cstdio>
#include <jpeglib.h>

namespace sluice::runtime {

// clang-format off
#define FOR_EACH_JPEG_FUNCTION(X) \
  X(jpeg_CreateCompress) X(jpeg_CreateDecompress) X(jpeg_calc_output_dimensions) X(jpeg_crop_scanline) \
  X(jpeg_destroy_compress) X(jpeg_destroy_decompress) X(jpeg_finish_compress) X(jpeg_read_header) \
  X(jpeg_read_scanlines) X(jpeg_resync_to_restart) X(jpeg_set_defaults) X(jpeg_set_quality) \
  X(jpeg_simple_progression) X(jpeg_start_compress) X(jpeg_start_decompress) X(jpeg_std_error) \
  X(jpeg_write_marker) X(jpeg_write_scanlines)
// clang-format on

/// The functions of the library, once `openJpegLibrary` has succeeded.
inline constinit struct JpegLibrary {
  FOR_EACH_JPEG_FUNCTION(SLUICE_DECLARE_FUNCTION) // NOLINT(readability-identifier-naming)
} libjpeg = {};

/// Null unless the program has the library linked in. Otherwise it is opened, only to read an input file.
extern "C" [[gnu::weak, gnu::visibility("hidden")]] const JpegLibrary sluice_linked_jpeg;

sluice_status openJpegLibrary();

/// Catches the errors of one codec, and keeps its warnings off the host's terminal.
class JpegTrap : public jpeg_error_mgr {
public:
  JpegTrap() {
    libjpeg.jpeg_std_error(this);
    output_message = [](j_common_ptr) {};
    error_exit = [](j_common_ptr codec) {
      auto &trap = *static_cast<JpegTrap *>(codec->err);
      trap.format_message(codec, trap.problem);
      std::longjmp(trap.target, 1); // NOLINT(modernize-avoid-setjmp-longjmp)
    };
  }

  /// Gives the result of `body`, or after an error that of `report` for its text.
  template <typename Body, typename Report>
  bool run(Body body, Report report) {
    if (setjmp(target) == 0) // NOLINT(modernize-avoid-setjmp-longjmp)
      return body();
    return report(problem);
  }

private:
  std::jmp_buf target;
  char problem[JMSG_LENGTH_MAX] = {};
};

} // namespace sluice::runtime
