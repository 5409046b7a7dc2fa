// The threads of a model's queue runners. They start when a call first has to wait for an item, so whatever
// initializes or restores the instance comes before them.
#pragma once

#include "runtime/base/Memory.h"
#include "runtime/base/Threads.h"
#include "sluice_rt.h"

#include <atomic>

namespace sluice::runtime {

class Runners {
public:
  explicit Runners(sluice_instance &instance);

  /// While it lives no thread runs, and none holds an item: each has finished its enqueue, even past the
  /// capacity. The caller must not hold the instance's lock yet.
  class Pause {
  public:
    explicit Pause(Runners &runners) : guard(runners.control) { runners.stop(); }

  private:
    Guard guard;
  };

  bool wantStart() const { return count > 0 && state == Idle; }
  void start();
  bool areStopping() const { return state == Stopping; }
  /// Whether waiting for them can be of use.
  bool mayProduce() const { return count > 0 && (state != Running || live > 0); }

private:
  enum State : uint8_t { Idle, Running, Stopping };

  struct Thread {
    Runners *runners = nullptr;
    const sluice_entry *entry = nullptr;
    pthread_t handle = {};
    bool hasStarted = false;
    std::atomic<bool> isDone = false;
  };

  void stop();
  void serve(Thread &thread);
  void finish(Thread &thread, sluice_status status);

  sluice_instance &instance;
  int64_t count = 0;
  pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;
  std::atomic<State> state = Idle;
  std::atomic<int64_t> live = 0;
  Block<Thread> threads;
};

/// How many threads a model's queue runners have.
int64_t countRunners(const sluice_model &model);

} // namespace sluice::runtime
