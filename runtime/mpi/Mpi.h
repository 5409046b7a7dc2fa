// The part of Open MPI's interface that Sluice uses. It is that of libmpi.so.40, from version 3 to 5, so the
// build needs no headers.
#pragma once

#include "sluice.h"

namespace sluice::runtime::mpi {

/// A communicator, a datatype, an operation, a request or a matched message.
using Handle = void *;

struct Status {
  int source;
  int tag;
  int error;
  int isCancelled;
  size_t bytes;
};

inline constexpr int kAny = -1;

/// On a communicator from `duplicateWorld`, a failure of MPI itself, such as a lost connection, ends the job
/// inside these functions. The processes could not agree on a status after it.
struct Mpi {
  int (*initialized)(int *);
  int (*finalized)(int *);
  int (*initThread)(int *, char ***, int, int *);
  int (*finalize)();
  int (*queryThread)(int *);
  int (*isThreadMain)(int *);
  int (*commSetErrorHandler)(Handle, Handle);
  int (*commDup)(Handle, Handle *);
  int (*commFree)(Handle *);
  int (*commRank)(Handle, int *);
  int (*commSize)(Handle, int *);
  int (*issend)(const void *, int, Handle, int, int, Handle, Handle *);
  int (*improbe)(int, int, Handle, int *, Handle *, Status *);
  int (*getCount)(const Status *, Handle, int *);
  int (*imrecv)(void *, int, Handle, Handle *, Handle *);
  int (*mrecv)(void *, int, Handle, Handle *, Status *);
  int (*test)(Handle *, int *, Status *);
  int (*iallreduce)(const void *, void *, int, Handle, Handle, Handle, Handle *);
  Handle world;
  Handle byte;
  Handle integer;
  Handle max;
  Handle errorsAreFatal;
};

const Mpi &getMpi();

/// Opens the library, and starts it unless the host has. Fails unless the job has `processCount` processes.
sluice_status startMpi(int32_t processCount);
bool hasMpiEnded();
/// Fails if MPI has ended, or if the host has started it for one thread and this is another.
sluice_status checkThread();
sluice_status duplicateWorld(Handle &communicator);

/// The process's number among those of the job on its machine.
int32_t getLocalProcess();

} // namespace sluice::runtime::mpi
