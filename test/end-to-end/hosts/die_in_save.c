/* Preloaded, it kills a process that is about to replace a checkpoint's index. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

int rename(const char *from, const char *to) {
  if (strstr(to, ".index"))
    raise(SIGKILL);
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
