#include "runtime/mpi/Mpi.h"

#include "runtime/base/Error.h"
#include "runtime/platform/Library.h"

#include <algorithm>
#include <cstdlib>
#include <dlfcn.h>

namespace sluice::runtime::mpi {

static constexpr int kOneThreadAtATime = 2;

static Mpi table;
static bool hasStartedIt = false;

const Mpi &getMpi() { return table; }

static sluice_status openLibrary() {
  static Library library;
  auto list = [](const char *name, auto &field) {
    return Library::Symbol{name, static_cast<void *>(&field)};
  };
  const Library::Symbol symbols[] = {list("MPI_Initialized", table.initialized),
                                     list("MPI_Finalized", table.finalized),
                                     list("MPI_Init_thread", table.initThread),
                                     list("MPI_Finalize", table.finalize),
                                     list("MPI_Query_thread", table.queryThread),
                                     list("MPI_Is_thread_main", table.isThreadMain),
                                     list("MPI_Comm_set_errhandler", table.commSetErrorHandler),
                                     list("MPI_Comm_dup", table.commDup),
                                     list("MPI_Comm_free", table.commFree),
                                     list("MPI_Comm_rank", table.commRank),
                                     list("MPI_Comm_size", table.commSize),
                                     list("MPI_Issend", table.issend),
                                     list("MPI_Improbe", table.improbe),
                                     list("MPI_Get_count", table.getCount),
                                     list("MPI_Imrecv", table.imrecv),
                                     list("MPI_Mrecv", table.mrecv),
                                     list("MPI_Test", table.test),
                                     list("MPI_Iallreduce", table.iallreduce),
                                     list("ompi_mpi_comm_world", table.world),
                                     list("ompi_mpi_byte", table.byte),
                                     list("ompi_mpi_int", table.integer),
                                     list("ompi_mpi_op_max", table.max),
                                     list("ompi_mpi_errors_are_fatal", table.errorsAreFatal)};
  return library.open("libmpi.so.40", "install Open MPI, which is the package openmpi-bin on Debian", symbols,
                      /*hasPlugins=*/true);
}

static bool hasLauncher() {
  constexpr const char *kMarks[] = {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
  return std::ranges::any_of(kMarks, [](const char *name) { return std::getenv(name) != nullptr; });
}

bool hasMpiEnded() {
  int hasEnded = 0;
  table.finalized(&hasEnded);
  return hasEnded != 0;
}

[[gnu::destructor]] static void endMpi() {
  if (hasStartedIt && !hasMpiEnded())
    table.finalize();
}

/// MPI cannot be started twice, and other models may use it. So the library that has started it stays in the
/// process, and its destructor runs only at the exit.
static void stayLoaded() {
  if (Dl_info own = {}; dladdr(&table, &own) != 0)
    dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

static sluice_status check(int code, const char *function) {
  return code == 0 ? SLUICE_OK : fail(SLUICE_INTERNAL, "%s has failed with the code %d", function, code);
}

sluice_status checkThread() {
  if (hasMpiEnded())
    return fail(SLUICE_FAILED_PRECONDITION, "MPI has been finalized already");
  int level = 0;
  int isMain = 0;
  table.queryThread(&level);
  table.isThreadMain(&isMain);
  if (level >= kOneThreadAtATime || isMain)
    return SLUICE_OK;
  return fail(
      SLUICE_FAILED_PRECONDITION,
      "only the thread that has started MPI may use it; start it with MPI_THREAD_SERIALIZED or higher");
}

/// The duplicate would inherit the host's handler, which may only return a code.
sluice_status duplicateWorld(Handle &communicator) {
  if (sluice_status status = checkThread())
    return status;
  Handle duplicate = nullptr;
  if (sluice_status status = check(table.commDup(table.world, &duplicate), "MPI_Comm_dup"))
    return status;
  communicator = duplicate;
  return check(table.commSetErrorHandler(communicator, table.errorsAreFatal), "MPI_Comm_set_errhandler");
}

sluice_status startMpi(int32_t processCount) {
  if (sluice_status status = openLibrary())
    return status;
  if (hasMpiEnded())
    return fail(SLUICE_FAILED_PRECONDITION, "MPI has been finalized already");
  int isStarted = 0;
  table.initialized(&isStarted);
  // Without a launcher, MPI would start a daemon only to count to one.
  if (!isStarted && hasLauncher()) {
    int level = 0;
    if (sluice_status status =
            check(table.initThread(nullptr, nullptr, kOneThreadAtATime, &level), "MPI_Init_thread"))
      return status;
    hasStartedIt = true;
    stayLoaded();
  }
  int size = 1;
  if (isStarted || hasStartedIt)
    if (sluice_status status = check(table.commSize(table.world, &size), "MPI_Comm_size"))
      return status;
  if (size == processCount)
    return SLUICE_OK;
  return fail(SLUICE_FAILED_PRECONDITION,
              "the program is compiled for %d ranks, but is running on %d; start it with `mpirun -n %d` or "
              "`srun -n %d`",
              processCount, size, processCount, processCount);
}

int32_t getLocalProcess() {
  for (const char *name : {"OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID"})
    if (const char *number = std::getenv(name))
      return std::max(static_cast<int32_t>(std::strtol(number, nullptr, 10)), 0);
  return 0;
}

} // namespace sluice::runtime::mpi
