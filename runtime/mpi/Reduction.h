// An all-reduce that goes on while kernels run.
//
// Each process gets one share of everyone's tensor, combines those in the order of the processes, and sends
// the result to all. So all get the same bits in every run, which MPI's own all-reduce does not promise, and
// a process that fails leaves none waiting.
#pragma once

#include "runtime/mpi/Mailbox.h"
#include "runtime/mpi/Messages.h"

namespace sluice::runtime::mpi {

struct Reduction {
  /// The bytes that `scratch` needs.
  int64_t countScratch(const Mailbox &mailbox) const;
  void start(Mailbox &mailbox) const;
  /// True once `data` holds the result.
  bool advance(Mailbox &mailbox);

  /// It also uses the next one.
  int32_t tag;
  Combination combination;
  /// float32, float64, bfloat16 or int64.
  int32_t dtype;
  int64_t count;
  char *data;
  char *scratch = nullptr;
  bool isCombined = false;
};

} // namespace sluice::runtime::mpi
