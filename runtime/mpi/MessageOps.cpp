// The ops that move tensors between processes. Input 0 holds the number of the transfer, and a peer or a
// Combination.
#include "runtime/core/Instance.h"
#include "runtime/mpi/MpiJob.h"
#include "runtime/ops/Call.h"

using namespace sluice::runtime;
using namespace sluice::runtime::mpi;

static MpiJob &getJob(const Call &call) { return static_cast<MpiJob &>(*call.context.instance.job); }

static int32_t getTag(const Call &call) {
  return static_cast<int32_t>(FirstFreeTag + 2 * call.input<int64_t>(0)[0]);
}

static int32_t getPeer(const Call &call) { return static_cast<int32_t>(call.input<int64_t>(0)[1]); }

static int64_t getBytes(const sluice_view &view) { return countBytes(view.dtype, view.shape, view.rank); }

SLUICE_OP(mpi_process) {
  call.output<int64_t>(0).front() = getJob(call).process;
  return true;
}

/// Takes over its tensor. Without one, the message only says that the sender has come this far.
SLUICE_OP(mpi_send) {
  MpiJob &job = getJob(call);
  bool hasTensor = call.getInputCount() == 2;
  return call.check(job.send(getPeer(call), getTag(call), hasTensor ? call.getInput(1).data : nullptr,
                             hasTensor ? getBytes(call.getInput(1)) : 0));
}

SLUICE_OP(mpi_receive) {
  MpiJob &job = getJob(call);
  bool hasTensor = call.getOutputCount() == 1;
  job.mailbox.receive(getPeer(call), getTag(call), hasTensor ? call.getOutput(0).data : &job,
                      hasTensor ? getBytes(call.getOutput(0)) : 0);
  return call.check(job.wait(getTag(call)));
}

/// Takes over a vector.
SLUICE_OP(mpi_reduce_start) {
  const sluice_view &terms = call.getInput(1);
  Reduction reduction = {
      getTag(call), static_cast<Combination>(call.input<int64_t>(0)[1]), terms.dtype, terms.shape[0],
      static_cast<char *>(call.context.own(terms.data, getBytes(terms), getBytes(terms), -1))};
  if (!reduction.data)
    return false;
  reduction.scratch = static_cast<char *>(
      call.context.allocate(reduction.countScratch(getJob(call).mailbox), /*onGpu=*/false));
  return reduction.scratch && call.check(getJob(call).startReduction(reduction));
}

SLUICE_OP(mpi_reduce_finish) {
  Reduction reduction = {};
  if (!call.check(getJob(call).finishReduction(getTag(call), reduction)))
    return false;
  call.context.buffers.release(call.context.take(reduction.scratch));
  return call.give(0, reduction.data, {&reduction.count, 1});
}

/// Takes this process's share of the rows of a matrix, and gives the whole.
SLUICE_OP(mpi_gather) {
  MpiJob &job = getJob(call);
  const sluice_view &own = call.getInput(1);
  const sluice_view &whole = call.getOutput(0);
  auto getStart = [&](int32_t process) {
    return static_cast<char *>(whole.data) + getShareStart(whole.shape[0], process, job.mailbox.size) *
                                                 countBytes(whole.dtype, whole.shape + 1, 1);
  };
  std::copy_n(static_cast<const char *>(own.data), getBytes(own), getStart(job.process));
  for (int32_t step = 1; step < job.mailbox.size; ++step) {
    int32_t peer = (job.process + step) % job.mailbox.size;
    job.mailbox.send(peer, getTag(call), own.data, getBytes(own));
    job.mailbox.receive(peer, getTag(call), getStart(peer), getStart(peer + 1) - getStart(peer));
  }
  return call.check(job.wait(getTag(call)));
}
