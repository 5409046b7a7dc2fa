/* Has a model give its output on the GPU six times. With an argument, it frees that after each call. */
#include "model.h"

int main(int count, char **arguments) {
  (void)arguments;
  model *instance;
  float values[4] = {1, 2, 3, 4};
  sluice_tensor x = {values, 0, SLUICE_FLOAT32, 1, {4}};
  sluice_tensor y = {0};
  if (model_create(NULL, &instance) != SLUICE_OK)
    return 1;
  for (int call = 0; call < 6; ++call) {
    y.device_type = SLUICE_DEVICE_CUDA;
    if (model_main(instance, &x, &y) != SLUICE_OK)
      return 1;
    if (count > 1)
      model_release(&y);
  }
  model_release(&y);
  model_destroy(instance);
  return 0;
}
