/* Uses the state functions of a model with `--state`, then streams where a system call would kill it. */
#include "stream.h"

#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHECK(condition)                                                                                     \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, stream_error()), exit(1)))

static int allocations;
static float samples[100] = {1};
static float totals[100];

static void *allocate(void *user, size_t bytes, size_t alignment) {
  (void)user;
  ++allocations;
  return aligned_alloc(alignment, bytes);
}

static void release(void *user, void *memory) {
  (void)user;
  free(memory);
}

static float step(stream *model, unsigned char is_loud) {
  sluice_tensor sample = {.data = samples, .dtype = SLUICE_FLOAT32, .rank = 1, .shape = {100}};
  sluice_tensor flag = {.data = &is_loud, .dtype = SLUICE_BOOL};
  sluice_tensor total = {.data = totals, .capacity = sizeof totals};
  CHECK(stream_main(model, &sample, &flag, &total) == SLUICE_OK);
  return totals[0];
}

int main(void) {
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  options.threads = 1;
  options.allocator = (sluice_allocator){allocate, release, NULL};
  stream *model;
  CHECK(stream_create(&options, &model) == SLUICE_OK);
  CHECK(step(model, 0) == 1 && step(model, 1) == 3);
  CHECK(stream_save(model, "run/stream") == SLUICE_OK);
  CHECK(stream_reset(model) == SLUICE_OK && step(model, 0) == 1);
  CHECK(stream_restore(model, "missing") == SLUICE_NOT_FOUND && step(model, 0) == 2);
  CHECK(stream_restore(model, "run") == SLUICE_OK && step(model, 0) == 4);

  sluice_tensor state = {0};
  const char *name = stream_api(SLUICE_API_VERSION)->variable(0)->name;
  CHECK(stream_get(model, name, &state) == SLUICE_OK && *(float *)state.data == 4);
  *(float *)state.data = 10;
  CHECK(stream_set(model, name, &state) == SLUICE_OK && step(model, 0) == 11);
  stream_release(&state);
  stream_destroy(model);

  /* The first call takes only one side of the branch. */
  CHECK(stream_create(&options, &model) == SLUICE_OK && step(model, 0) == 1);
  int before = allocations;
  /* Some sandboxes lack this mode. The count of allocations still holds there. */
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT);
  for (int call = 0; call < 1000; ++call)
    step(model, call % 2);
  CHECK(totals[0] == 1501 && allocations == before);
  CHECK(write(STDOUT_FILENO, "streamed\n", 9) == 9);
  return (int)syscall(SYS_exit, 0);
}
