// The line that a long run keeps up to date on a terminal.
#pragma once

#include "sluice.h"

#include <span>

namespace sluice::runtime {

/// In seconds.
double readClock();

class Progress {
public:
  /// It shows nothing unless the standard error is a terminal. The total may be infinite.
  explicit Progress(double totalCalls);
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress() { erase(); }

  void expect(double calls) { totalCalls = calls; }
  bool isDue() const;
  /// It shows the scalars among `outputs`. `epoch` is 0 if there are none.
  void show(int64_t calls, int64_t epoch, const sluice_entry_info &entry,
            std::span<const sluice_tensor> outputs);
  /// Makes room for other text.
  void erase();

private:
  bool isEnabled;
  bool isShown = false;
  double totalCalls;
  double start = readClock();
  double lastUpdate = start;
};

} // namespace sluice::runtime
