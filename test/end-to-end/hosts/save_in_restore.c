/* Preloaded: when the program has read an index and first opens its data, another process saves over both. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

int open(const char *path, int flags, ...) {
  static int hasSaved = 0;
  if (strstr(path, ".data-") && !hasSaved) {
    hasSaved = 1;
    unsetenv("LD_PRELOAD");
    if (system("./model --repeat=7 --save=run/model > /dev/null") != 0)
      abort();
  }
  va_list rest;
  va_start(rest, flags);
  int mode = flags & O_CREAT ? va_arg(rest, int) : 0;
  va_end(rest);
  return openat(AT_FDCWD, path, flags, mode);
}
