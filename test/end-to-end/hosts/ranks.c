/* Each rank makes a good call, one that fails, and another good one. Only rank 0 gets the count. */
#include "model.h"

#include <stdio.h>

int main(void) {
  model *instance = NULL;
  if (model_create(NULL, &instance) != SLUICE_OK) {
    puts(model_error());
    return 1;
  }
  float inputs[3][2] = {{1, 4}, {1, -4}, {9, 4}};
  float count = 0;
  int statuses[3];
  for (int call = 0; call < 3; ++call) {
    sluice_tensor x = {.data = inputs[call], .dtype = SLUICE_FLOAT32, .rank = 1, .shape = {2}};
    sluice_tensor sum = {.data = &count, .dtype = SLUICE_FLOAT32, .capacity = sizeof count};
    statuses[call] = model_main(instance, &x, &sum);
  }
  printf("statuses %d %d %d, count %g\n", statuses[0], statuses[1], statuses[2], count);
  model_destroy(instance);
  return 0;
}
