// libjpeg reports an error by a jump, so the functions that the jump leaves must own nothing.
#pragma once

#include <csetjmp>
#include <cstdio>
#include <jpeglib.h>

namespace sluice::runtime {

/// Catches the errors of one codec, and keeps its warnings off the host's terminal.
class JpegTrap : public jpeg_error_mgr {
public:
  /// Takes `jpeg_std_error`.
  explicit JpegTrap(jpeg_error_mgr *(*setDefaults)(jpeg_error_mgr *)) {
    setDefaults(this);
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
