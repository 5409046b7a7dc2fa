#include "runtime/program/Progress.h"

#include "runtime/base/Error.h"
#include "runtime/formats/arrays/Literal.h"
#include "runtime/program/Arguments.h"

#include "runtime/formats/Names.h"
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <sys/ioctl.h>
#include <unistd.h>
#include <utility>

namespace sluice::runtime {

static constexpr double kSecondsBetweenUpdates = 0.25;

double readClock() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

Progress::Progress(double totalCalls)
    : isEnabled(totalCalls > 1 && isatty(STDERR_FILENO)), totalCalls(totalCalls) {}

bool Progress::isDue() const { return isEnabled && readClock() >= lastUpdate + kSecondsBetweenUpdates; }

void Progress::show(int64_t calls, int64_t epoch, const sluice_entry_info &entry,
                    std::span<const sluice_tensor> outputs) {
  lastUpdate = readClock();
  double rate = static_cast<double>(calls) / (lastUpdate - start);
  Message line;
  if (epoch > 0)
    line.append("epoch %" PRId64 ", ", epoch);
  if (std::isinf(totalCalls) || static_cast<double>(calls) > totalCalls)
    line.append("%" PRId64 " calls, %.3g a second", calls, rate);
  else
    line.append("%" PRId64 " of %.0f calls, %.3g a second, %.0f s left", calls, totalCalls, rate,
                (totalCalls - static_cast<double>(calls)) / rate);
  for (size_t index = 0; index < outputs.size(); ++index)
    if (outputs[index].rank == 0)
      line.append("  %s=%s", std::string(withoutPortZero(entry.outputs[index].name)).c_str(),
                  formatLiteral(outputs[index]).c_str());
  // A line that wraps could not be overwritten.
  winsize window = {};
  int width = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
  std::fprintf(stderr, "\r%.*s\033[K", width - 1, line.text());
  isShown = true;
}

void Progress::erase() {
  if (std::exchange(isShown, false))
    std::fputs("\r\033[K", stderr);
}

} // namespace sluice::runtime
