// The other processes of a program for several processes, as the parts of the runtime that every program
// links see them. runtime/mpi implements it.
#pragma once

#include "runtime/base/Arena.h"
#include "runtime/core/Variables.h"

namespace sluice::runtime {

/// All processes go through the same rounds: a call, a save or a restore. Each ends with `conclude`.
class Job {
public:
  /// Fails unless the processes have been asked for the same entry and the same shapes.
  virtual sluice_status startCall(sluice_context &context, const sluice_tensor *const *inputs) = 0;
  /// Lets messages move on between two kernels.
  virtual void advance() = 0;
  /// Ends a round. If it has failed on any process, all get that status and its message. `flag` becomes true
  /// if it is on any.
  virtual sluice_status conclude(sluice_status own, bool *flag = nullptr) = 0;
  /// Whether `error` is the message that the last round has given to all processes.
  virtual bool hasShared(const char *error) const = 0;
  /// Adds the other processes' variables to those of process 0. `values` must last until the round ends.
  virtual sluice_status gather(Variables &values) = 0;
  /// The bytes must last until the round ends.
  virtual sluice_status sendToFirst(std::string_view bytes) = 0;
  /// On process 0: what `peer` has sent so, in `memory`.
  virtual sluice_status receiveFrom(int32_t peer, Arena &memory, std::string_view &bytes) = 0;
  /// Gives all processes the bytes that process 0 has there.
  virtual sluice_status broadcast(void *data, int64_t bytes) = 0;
  virtual void destroy() = 0;

  int32_t process = 0;
  /// Among the processes on this machine.
  int32_t localProcess = 0;

protected:
  ~Job() = default;
};

} // namespace sluice::runtime
