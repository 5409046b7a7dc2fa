// What the runtime's threads share.
#pragma once

#include <csignal>
#include <pthread.h>

namespace sluice::runtime {

/// Holds a mutex while it lives.
class Guard {
public:
  explicit Guard(pthread_mutex_t &mutex) : mutex(mutex) { pthread_mutex_lock(&mutex); }
  Guard(const Guard &) = delete;
  Guard &operator=(const Guard &) = delete;
  ~Guard() { pthread_mutex_unlock(&mutex); }

private:
  pthread_mutex_t &mutex;
};

/// The thread gets no signals, since those belong to the host's.
inline bool startThread(pthread_t &thread, void *(*run)(void *), void *argument) {
  sigset_t all;
  sigset_t hostSignals;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &hostSignals);
  bool hasStarted = pthread_create(&thread, nullptr, run, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &hostSignals, nullptr);
  return hasStarted;
}

} // namespace sluice::runtime
