/* Uses two models in one process, and one instance from several threads. */
#include "check.h"
#include "scale.h"
#include "shift.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, CALLS = 50, COLUMNS = 64, MOST_ROWS = 900 };

/* Each call has another size, so outputs and arenas must grow. */
static void *scaleOften(void *model) {
  float *numbers = malloc(sizeof(float) * MOST_ROWS * COLUMNS);
  sluice_tensor x = {.data = numbers, .dtype = SLUICE_FLOAT32, .rank = 2, .shape = {0, COLUMNS}};
  sluice_tensor y = {0};
  for (int call = 0; call < CALLS; ++call) {
    int rows = call * 131 % MOST_ROWS;
    for (int index = 0; index < rows * COLUMNS; ++index)
      numbers[index] = (float)(index + call + (long)(size_t)numbers % 97);
    x.shape[0] = rows;
    CHECK(scale_main(model, &x, &y) == SLUICE_OK);
    CHECK(y.dtype == SLUICE_FLOAT32 && y.rank == 2 && y.shape[0] == rows && y.shape[1] == COLUMNS);
    for (int index = 0; index < rows * COLUMNS; ++index)
      CHECK(((float *)y.data)[index] == 2 * numbers[index]);
  }
  /* The other threads' errors must not show here. */
  CHECK(strcmp(scale_error(), "") == 0);
  x.shape[1] = 3;
  CHECK(scale_main(model, &x, &y) == SLUICE_INVALID_ARGUMENT);
  CHECK(strstr(scale_error(), "input 'x'") != NULL);
  scale_release(&y);
  CHECK(y.data == NULL);
  free(numbers);
  return NULL;
}

static void shiftIntoOwnMemory(shift *model) {
  int32_t numbers[3] = {1, 2, 3};
  int32_t results[3] = {0};
  sluice_tensor x = {.data = numbers, .dtype = SLUICE_INT32, .rank = 1, .shape = {3}};
  sluice_tensor y = {.data = results, .capacity = 2 * sizeof(int32_t)};
  CHECK(shift_main(model, &x, &y) == SLUICE_INVALID_ARGUMENT);
  CHECK(y.rank == 1 && y.shape[0] == 3 && results[0] == 0);
  y.capacity = sizeof results;
  CHECK(shift_main(model, &x, &y) == SLUICE_OK);
  CHECK(y.data == results && results[0] == 2 && results[2] == 4);
  shift_release(&y);
  CHECK(y.data == results);
}

int main(void) {
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  scale *scaler;
  shift *shifter;
  pthread_t threads[THREADS];
  options.threads = 3;
  CHECK(scale_create(&options, &scaler) == SLUICE_OK);
  CHECK(shift_create(NULL, &shifter) == SLUICE_OK);

  for (int index = 0; index < THREADS; ++index)
    CHECK(pthread_create(&threads[index], NULL, scaleOften, scaler) == 0);
  shiftIntoOwnMemory(shifter);
  CHECK(shift_main((shift *)scaler, NULL, NULL) == SLUICE_INVALID_ARGUMENT);
  CHECK(strstr(shift_error(), "another model") != NULL);
  for (int index = 0; index < THREADS; ++index)
    CHECK(pthread_join(threads[index], NULL) == 0);

  scale_destroy(scaler);
  shift_destroy(shifter);
  puts("ok");
  return 0;
}
