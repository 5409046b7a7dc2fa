// Runs the destructors of the C++ libraries' globals when a model's shared library is unloaded, which a
// compiler's start-up files would otherwise do. Left to the process's exit, they would no longer be mapped.
#include <cxxabi.h>

[[gnu::visibility("hidden")]] extern void *thisLibrary __asm__("__dso_handle");

/// The lowest priority comes last.
extern "C" [[gnu::destructor(101)]] void sluice_destroy_globals() { abi::__cxa_finalize(&thisLibrary); }
