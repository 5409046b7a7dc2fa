/* Four threads make so many mixed calls on one instance, of which three in ten fail. It prints the bytes that
 * the instance holds and the resident pages after each tenth of them. */
#include "calls.h"

#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, PARTS = 10 };

static sluice_instance *model;
static long callsOfEach;
static atomic_long heldBytes;
static atomic_long additions;

static void *allocate(void *user, size_t bytes, size_t alignment) {
  void *memory = memalign(alignment, bytes);
  heldBytes += (long)malloc_usable_size(memory);
  return memory;
}

static void release(void *user, void *memory) {
  heldBytes -= (long)malloc_usable_size(memory);
  free(memory);
}

static void callOnce(int choice) {
  float result = 0;
  sluice_tensor value = {0};
  switch (choice % 10) {
  case 0:
    CHECK(scale(model, choice % 1000 == 0 ? MOST_ROWS : 1 + choice % 7) == SLUICE_OK);
    break;
  case 1:
    CHECK(lookUp(model, choice % 3) == SLUICE_OK);
    break;
  case 2:
    CHECK(lookUp(model, 3 + choice % 99) == SLUICE_INVALID_ARGUMENT && strstr(api->error(), "index"));
    break;
  case 3:
    CHECK(callWithFloat(model, ADD, 1, &result) == SLUICE_OK);
    ++additions;
    break;
  case 4:
    CHECK(spell(model, &"123456789"[choice % 9]) == SLUICE_OK);
    break;
  case 5:
    CHECK(spell(model, "twelve") == SLUICE_INVALID_ARGUMENT && strstr(api->error(), "twelve"));
    break;
  case 6:
    CHECK(doubleUp(model, (float)(1 + choice % 50)) == SLUICE_OK);
    break;
  case 7:
    CHECK(callWithFloat(model, SCALE, 1, &result) == SLUICE_INVALID_ARGUMENT);
    break;
  case 8:
    CHECK(callWithFloat(model, PASS, 5, &result) == SLUICE_OK && result == 5);
    break;
  default:
    CHECK(api->get(model, "total", &value) == SLUICE_OK);
    api->release(&value);
  }
}

static void *callOften(void *seed) {
  for (long index = 0; index < callsOfEach; ++index)
    callOnce(rand_r(seed));
  return NULL;
}

int main(int argc, char **argv) {
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  unsigned seeds[THREADS] = {1, 2, 3, 4};
  float total = 0;
  options.threads = 2;
  options.allocator = (sluice_allocator){allocate, release, NULL};
  callsOfEach = atol(argv[1]) / THREADS / PARTS;
  api = server_api(SLUICE_API_VERSION);
  CHECK(api->create(&options, &model) == SLUICE_OK && callEach(model) == SLUICE_OK);
  for (int part = 0; part < PARTS; ++part) {
    pthread_t threads[THREADS];
    for (int index = 0; index < THREADS; ++index)
      CHECK(pthread_create(&threads[index], NULL, callOften, &seeds[index]) == 0);
    for (int index = 0; index < THREADS; ++index)
      pthread_join(threads[index], NULL);
    printf("%ld %ld\n", (long)heldBytes, measureResidentMemory());
  }
  CHECK(callWithFloat(model, ADD, 0, &total) == SLUICE_OK && total == (float)(additions + 1));
  api->destroy(model);
  CHECK(heldBytes == 0);
  return 0;
}
