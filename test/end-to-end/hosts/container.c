/* Producers and consumers of two models work on one queue and one variable. */
#include "consumer.h"
#include "frozen.h"
#include "producer.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

enum { THREADS = 3, ITEMS = 500 };

static void check(int holds, const char *text, int line) {
  if (holds)
    return;
  fprintf(stderr, "line %d: %s; %s; %s\n", line, text, producer_error(), consumer_error());
  exit(1);
}

static void *produce(void *model) {
  for (int32_t item = 1; item <= ITEMS; ++item) {
    sluice_tensor x = {.data = &item, .dtype = SLUICE_INT32};
    CHECK(producer_add(model, &x) == SLUICE_OK);
    CHECK(producer_put(model, &x) == SLUICE_OK);
  }
  return NULL;
}

static void *consume(void *model) {
  sluice_status status = SLUICE_OK;
  while (status == SLUICE_OK)
    status = consumer_main(model);
  CHECK(status == SLUICE_OUT_OF_RANGE);
  return NULL;
}

static int32_t getTotal(consumer *model) {
  int32_t total = -1;
  sluice_tensor value = {.data = &total, .capacity = sizeof total};
  CHECK(consumer_get(model, "total", &value) == SLUICE_OK);
  return total;
}

int main(void) {
  sluice_options options = SLUICE_DEFAULT_OPTIONS;
  producer *source = NULL;
  consumer *sink = NULL;
  consumer *hasty = NULL;
  frozen *reader = NULL;
  int32_t seven = 7;
  sluice_tensor x = {.data = &seven, .dtype = SLUICE_INT32};
  CHECK(producer_create_container(NULL, &options.container) == SLUICE_OK);
  CHECK(producer_create(&options, &source) == SLUICE_OK);
  CHECK(producer_add(source, &x) == SLUICE_OK);
  CHECK(consumer_create(&options, &sink) == SLUICE_OK);
  CHECK(getTotal(sink) == 7);
  CHECK(frozen_create(&options, &reader) == SLUICE_FAILED_PRECONDITION);
  CHECK(strstr(frozen_error(), "--mutable 'total'") != NULL);

  options.timeout_ms = 20;
  CHECK(consumer_create(&options, &hasty) == SLUICE_OK);
  CHECK(consumer_main(hasty) == SLUICE_DEADLINE_EXCEEDED);

  pthread_t producers[THREADS];
  pthread_t consumers[THREADS];
  for (int index = 0; index < THREADS; ++index) {
    CHECK(pthread_create(&consumers[index], NULL, consume, sink) == 0);
    CHECK(pthread_create(&producers[index], NULL, produce, source) == 0);
  }
  for (int index = 0; index < THREADS; ++index)
    pthread_join(producers[index], NULL);
  CHECK(producer_close(source) == SLUICE_OK);
  for (int index = 0; index < THREADS; ++index)
    pthread_join(consumers[index], NULL);
  CHECK(getTotal(hasty) == 7 + 3 * THREADS * ITEMS * (ITEMS + 1) / 2);

  CHECK(consumer_reset_container(options.container) == SLUICE_OK);
  consumer_release_container(options.container);
  CHECK(producer_put(source, &x) == SLUICE_OK);
  producer_destroy(source);
  CHECK(consumer_main(sink) == SLUICE_OK);
  CHECK(getTotal(hasty) == 14);
  consumer_destroy(sink);
  consumer_destroy(hasty);
  puts("ok");
  return 0;
}
