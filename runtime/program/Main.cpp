#include "runtime/program/Program.h"

extern "C" const sluice_model sluice_linked_model;
extern "C" const int32_t kUsage[] __asm__("sluice_linked_usage");

using Constructor = void(int, char **, char **);
// The linker defines these.
extern "C" Constructor *const kFirstConstructor[] __asm__("__init_array_start");
extern "C" Constructor *const kEndOfConstructors[] __asm__("__init_array_end");

/// A user's object may have some, and before 2.34 glibc leaves them to the program.
extern "C" void sluice_run_constructors(int argc, char **argv, char **environment) {
  for (Constructor *const *constructor = kFirstConstructor; constructor < kEndOfConstructors; ++constructor)
    (*constructor)(argc, argv, environment);
}

int main(int argc, char **argv) {
  using namespace sluice::runtime;
  return runProgram(sluice_linked_model, decodeUsage(kUsage), argc, argv);
}
