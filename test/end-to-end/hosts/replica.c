/* Each replica takes some steps, and prints a hash of its weights after the first and after the last. */
#include "model.h"

#include <stdio.h>

enum { kRows = 11, kOutputs = 4 };

static unsigned hash(const sluice_tensor *weights) {
  unsigned result = 0;
  for (size_t index = 0; index < weights->shape[0] * weights->shape[1] * sizeof(float); ++index)
    result = result * 31 + ((const unsigned char *)weights->data)[index];
  return result;
}

int main(void) {
  model *instance = NULL;
  if (model_create(NULL, &instance) != SLUICE_OK)
    return 1;
  float numbers[kRows * 6];
  for (int index = 0; index < kRows * 6; ++index)
    numbers[index] = (float)(index * index % 17) / 8 - 1;
  sluice_tensor x = {.data = numbers, .dtype = SLUICE_FLOAT32, .rank = 2, .shape = {kRows, 6}};
  sluice_tensor y = {.data = numbers, .dtype = SLUICE_FLOAT32, .rank = 2, .shape = {kRows, 1}};
  unsigned hashes[10];
  for (int step = 0; step < 10; ++step) {
    sluice_tensor results[kOutputs] = {0};
    if (model_main(instance, &x, &y, &results[0], &results[1], &results[2], &results[3]) != SLUICE_OK) {
      puts(model_error());
      return 1;
    }
    hashes[step] = hash(&results[1]) ^ hash(&results[2]);
    for (int index = 0; index < kOutputs; ++index)
      model_release(&results[index]);
  }
  printf("%u %u\n", hashes[0], hashes[9]);
  model_destroy(instance);
  return 0;
}
