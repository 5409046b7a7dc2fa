/* Ends the host if a condition does not hold. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static void check(int holds, const char *text, int line) {
  if (holds)
    return;
  fprintf(stderr, "line %d: %s\n", line, text);
  exit(1);
}
