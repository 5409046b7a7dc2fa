#include "runtime/program/Signals.h"

#include "runtime/formats/arrays/WholeFiles.h"

#include <atomic>
#include <csignal>

namespace sluice::runtime {

static constexpr int kStopSignals[] = {SIGINT, SIGTERM, SIGHUP};

static constinit std::atomic<int> stopSignal = 0;

static void endProcess(int signal) {
  OutputFile::removeAllTemporaries();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// `timeout`, a scheduler or a closing terminal may send theirs twice, so only a person's second one counts.
static void askToStop(int signal) {
  if (stopSignal.exchange(signal) != 0 && signal == SIGINT)
    endProcess(signal);
}

static bool isIgnored(int signal) {
  struct sigaction present = {};
  sigaction(signal, nullptr, &present);
  return present.sa_handler == SIG_IGN;
}

static void handle(int signal, void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

void stopAtOnceOnSignals() {
  for (int signal : kStopSignals)
    if (!isIgnored(signal))
      handle(signal, endProcess);
}

/// A run under `nohup` goes on.
void stopGentlyOnSignals() {
  for (int signal : kStopSignals)
    if (signal != SIGHUP || !isIgnored(signal))
      handle(signal, askToStop);
}

int getStopSignal() { return stopSignal; }

} // namespace sluice::runtime
