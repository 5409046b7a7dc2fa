// The line that a long run keeps up to date on a terminal.
#pragma once

#include "sluice.h"

#include <span>

namespace sluice::runtime {

/// In seconds.
double readClock();

class Progress {
public:
  /// It shows nothing unless the standard error is a terminal.
  explicit Progress(double totalCalls);
  Progress(const Progress &) = delete;
  Progress &operator=(const Progress &) = delete;
  ~Progress() { erase(); }

  /// `outputs` are those of the latest call, whose scalars it shows.
  void update(int64_t calls, const sluice_entry_info &entry, std::span<const sluice_tensor> outputs);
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
