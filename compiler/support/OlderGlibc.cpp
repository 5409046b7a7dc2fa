// Debian's LLVM calls one function of glibc 2.36. With this one in its place, the compiler also runs on 2.35,
// which Ubuntu 22.04 has.
#include <cstdint>
#include <cstdlib>
#include <unistd.h>

[[gnu::visibility("hidden")]] uint32_t drawRandomWord() __asm__("arc4random");

uint32_t drawRandomWord() {
  uint32_t word = 0;
  if (getentropy(&word, sizeof word) != 0)
    std::abort();
  return word;
}
