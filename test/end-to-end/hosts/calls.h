/* Calls the entries of the model in test_hosts.py. A call that succeeds must give the right result. */
#pragma once

#include "check.h"
#include "server.h"

#include <string.h>

enum Entry { SCALE, LOOKUP, ADD, SPELL, DOUBLE_UP, PASS };
enum { COLUMNS = 64, MOST_ROWS = 600 };

static const sluice_api *api;

static sluice_status call(sluice_instance *model, enum Entry entry, sluice_tensor x, sluice_tensor *y) {
  const sluice_tensor *inputs[] = {&x};
  return api->call(model, entry, inputs, &y);
}

static sluice_status scale(sluice_instance *model, int rows) {
  float *numbers = calloc((size_t)rows * COLUMNS, sizeof(float));
  sluice_tensor x = {.data = numbers, .dtype = SLUICE_FLOAT32, .rank = 2, .shape = {rows, COLUMNS}};
  sluice_tensor y = {0};
  numbers[rows * COLUMNS - 1] = 3;
  sluice_status status = call(model, SCALE, x, &y);
  CHECK(status ? !y.data : ((float *)y.data)[rows * COLUMNS - 1] == 12);
  api->release(&y);
  free(numbers);
  return status;
}

/* The table has 10, 20 and 30. */
static sluice_status lookUp(sluice_instance *model, int32_t index) {
  float found = 0;
  sluice_tensor y = {.data = &found, .capacity = sizeof found};
  sluice_status status = call(model, LOOKUP, (sluice_tensor){.data = &index, .dtype = SLUICE_INT32}, &y);
  CHECK(status || found == 10.0F * (float)(index + 1));
  return status;
}

static sluice_status callWithFloat(sluice_instance *model, enum Entry entry, float x, float *result) {
  sluice_tensor y = {.data = result, .capacity = sizeof(float)};
  return call(model, entry, (sluice_tensor){.data = &x, .dtype = SLUICE_FLOAT32}, &y);
}

/* It doubles a number until that is 100, so never ends for 0. */
static sluice_status doubleUp(sluice_instance *model, float first) {
  float last = 0;
  sluice_status status = callWithFloat(model, DOUBLE_UP, first, &last);
  CHECK(status || (last >= 100 && last < 200));
  return status;
}

/* It parses a number, and prints it again. */
static sluice_status spell(sluice_instance *model, const char *digits) {
  sluice_string text = {digits, strlen(digits)};
  sluice_tensor y = {0};
  sluice_status status = call(model, SPELL, (sluice_tensor){.data = &text, .dtype = SLUICE_STRING}, &y);
  const sluice_string *result = y.data;
  CHECK(status || (result->length == text.length && memcmp(result->data, digits, text.length) == 0));
  api->release(&y);
  return status;
}

static sluice_status callEach(sluice_instance *model) {
  float result = 0;
  sluice_status status = scale(model, MOST_ROWS);
  status = status ? status : lookUp(model, 1);
  status = status ? status : callWithFloat(model, ADD, 1, &result);
  status = status ? status : spell(model, "1234");
  status = status ? status : doubleUp(model, 1);
  return status ? status : callWithFloat(model, PASS, 5, &result);
}

/* In pages. */
static long measureResidentMemory(void) {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  CHECK(file && fscanf(file, "%*d %ld", &pages) == 1);
  fclose(file);
  return pages;
}
