// The little of libstdc++ that strings and vectors need. Only executables link this: a library must not exit.
#include <cstdio>
#include <cstdlib>
#include <new>

[[noreturn]] static void stop(const char *problem) {
  std::fprintf(stderr, "error: %s\n", problem);
  std::_Exit(1);
}

[[noreturn]] static void outOfMemory() { stop("RESOURCE_EXHAUSTED: out of memory"); }

void *operator new(std::size_t bytes) {
  void *memory = std::malloc(bytes == 0 ? 1 : bytes);
  if (!memory)
    outOfMemory();
  return memory;
}

void operator delete(void *memory) noexcept { std::free(memory); }
void operator delete(void *memory, std::size_t) noexcept { std::free(memory); }

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-std-namespace-modification): libstdc++'s headers call
// these.
namespace std {
void __throw_bad_alloc() { outOfMemory(); }
void __throw_bad_array_new_length() { outOfMemory(); }
void __throw_length_error(const char *) { outOfMemory(); }
void __throw_logic_error(const char *problem) { stop(problem); }
void __throw_out_of_range_fmt(const char *problem, ...) { stop(problem); }
} // namespace std
// NOLINTEND(bugprone-reserved-identifier, bugprone-std-namespace-modification)
