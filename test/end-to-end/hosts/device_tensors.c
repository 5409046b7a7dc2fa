/* Calls a model that adds the squares of its input to the variable `total`, with tensors on the GPU. */
#include "squares.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The few functions of the driver that a host needs. */
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuCtxPushCurrent_v2(void *context);
int cuCtxPopCurrent_v2(void **context);
int cuMemAlloc_v2(char **memory, size_t bytes);
int cuMemFree_v2(void *memory);
int cuMemcpyHtoDAsync_v2(void *target, const void *source, size_t bytes, void *stream);
int cuMemcpyDtoHAsync_v2(void *target, const void *source, size_t bytes, void *stream);

#define REQUIRE(condition)                                                                                   \
  do {                                                                                                       \
    if (!(condition)) {                                                                                      \
      printf("line %d fails: %s\n", __LINE__, squares_error());                                              \
      exit(1);                                                                                               \
    }                                                                                                        \
  } while (0)

static float values[4] = {1, 2, 3, 4};

static sluice_tensor makeVector(void *data, int32_t deviceType) {
  sluice_tensor tensor = {data, sizeof values, SLUICE_FLOAT32, 1, {4}, deviceType};
  return tensor;
}

static int holdsSquares(const sluice_tensor *tensor, float times) {
  float found[4];
  if (tensor->device_type == SLUICE_DEVICE_CUDA)
    REQUIRE(cuMemcpyDtoHAsync_v2(found, tensor->data, sizeof found, NULL) == 0);
  else
    memcpy(found, tensor->data, sizeof found);
  return found[0] == times && found[3] == 16 * times;
}

static void *callOften(void *model) {
  sluice_tensor x = makeVector(values, SLUICE_DEVICE_CPU);
  sluice_tensor y = {0};
  for (int call = 0; call < 25; ++call)
    REQUIRE(squares_main(model, &x, &y) == SLUICE_OK);
  squares_release(&y);
  return NULL;
}

int main(void) {
  squares *model;
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  options.gpu = 5;
  REQUIRE(squares_create(&options, &model) == SLUICE_INVALID_ARGUMENT &&
          strstr(squares_error(), "no GPU number 5"));
  REQUIRE(squares_create(NULL, &model) == SLUICE_OK);
  void *context;
  char *memory;
  REQUIRE(cuDevicePrimaryCtxRetain(&context, 0) == 0 && cuCtxPushCurrent_v2(context) == 0 &&
          cuMemAlloc_v2(&memory, 256) == 0);

  /* The host's own memory, aligned for vectors and not. */
  for (int offset = 0; offset <= 4; offset += 4) {
    sluice_tensor x = makeVector(memory + offset, SLUICE_DEVICE_CUDA);
    sluice_tensor y = makeVector(memory + 128 + offset, SLUICE_DEVICE_CUDA);
    REQUIRE(cuMemcpyHtoDAsync_v2(x.data, values, sizeof values, NULL) == 0);
    REQUIRE(squares_main(model, &x, &y) == SLUICE_OK && holdsSquares(&y, offset == 0 ? 1 : 2));
  }

  sluice_tensor x = makeVector(values, SLUICE_DEVICE_CPU);
  sluice_tensor given = makeVector(NULL, SLUICE_DEVICE_CUDA);
  sluice_tensor onHost = {0};
  REQUIRE(squares_main(model, &x, &given) == SLUICE_OK && holdsSquares(&given, 3));
  REQUIRE(squares_reset(model) == SLUICE_OK && squares_set(model, "total", &given) == SLUICE_OK);
  pthread_t threads[4];
  for (int index = 0; index < 4; ++index)
    pthread_create(&threads[index], NULL, callOften, model);
  for (int index = 0; index < 4; ++index)
    pthread_join(threads[index], NULL);
  REQUIRE(squares_get(model, "total", &onHost) == SLUICE_OK && holdsSquares(&onHost, 103));
  REQUIRE(squares_get(model, "total", &given) == SLUICE_OK);

  x.device_type = SLUICE_DEVICE_CUDA;
  REQUIRE(squares_main(model, &x, &onHost) == SLUICE_INVALID_ARGUMENT &&
          strstr(squares_error(), "instance's GPU"));

  /* An output outlives its instance. The stand-in complains if anything is left at the end. */
  squares_destroy(model);
  REQUIRE(holdsSquares(&given, 103));
  squares_release(&given);
  squares_release(&onHost);
  REQUIRE(cuMemFree_v2(memory) == 0 && cuCtxPopCurrent_v2(&context) == 0 &&
          cuDevicePrimaryCtxRelease_v2(0) == 0);
  puts("ok");
  return 0;
}
