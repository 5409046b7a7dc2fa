/* The functions that test_custom_ops.py binds with --extern. */
#include "sluice_extern.h"

#include <stdio.h>
#include <string.h>

static int64_t count(const sluice_tensor *tensor) {
  int64_t product = 1;
  for (int32_t axis = 0; axis < tensor->rank; ++axis)
    product *= tensor->shape[axis];
  return product;
}

sluice_status twice(sluice_extern_call *call) {
  const sluice_tensor *x = &call->inputs[0];
  float *y = call->allocate(call, 0, x->rank, x->shape);
  for (int64_t i = 0; y && i < count(x); ++i)
    y[i] = 2 * ((const float *)x->data)[i];
  return SLUICE_OK;
}

/* The elements above the attribute `limit`, and how many they are. */
sluice_status above(sluice_extern_call *call) {
  const float *x = call->inputs[0].data;
  float limit = *(const float *)call->attribute(call, "limit")->data;
  int64_t found = 0;
  for (int64_t i = 0; i < count(&call->inputs[0]); ++i)
    found += x[i] > limit;
  float *kept = call->allocate(call, 0, 1, &found);
  int64_t *number = call->allocate(call, 1, 0, NULL);
  for (int64_t i = 0; kept && number && i < count(&call->inputs[0]); ++i)
    if (x[i] > limit)
      kept[(*number)++] = x[i];
  return SLUICE_OK;
}

/* Each string, followed by what the function sees of the call. */
sluice_status annotate(sluice_extern_call *call) {
  const sluice_string *words = call->inputs[0].data;
  const sluice_string *label = call->attribute(call, "label")->data;
  const sluice_tensor *sizes = call->attribute(call, "sizes");
  const sluice_tensor *shape = call->attribute(call, "shape");
  call->allocate(call, 0, 1, call->inputs[0].shape);
  for (int64_t i = 0; i < count(&call->inputs[0]); ++i) {
    char text[100];
    snprintf(text, sizeof text, "%.*s %.*s v%u %ld:%ld %ld %d %d %d", (int)words[i].length, words[i].data,
             (int)label->length, label->data, call->version, sizes->shape[0], ((int64_t *)sizes->data)[1],
             ((int64_t *)shape->data)[0], *(char *)call->attribute(call, "loud")->data,
             *(int32_t *)call->attribute(call, "kind")->data, call->attribute(call, "absent") == NULL);
    call->set_string(call, 0, i, text, strlen(text));
  }
  return SLUICE_OK;
}

/* Its input chooses the mistake. */
sluice_status misbehave(sluice_extern_call *call) {
  const int64_t shape[] = {1, -1};
  switch ((int)*(const float *)call->inputs[0].data) {
  case 0:
    return call->fail(call, SLUICE_OUT_OF_RANGE, "100% wrong");
  case 1:
    return SLUICE_NOT_FOUND;
  case 2:
    call->allocate(call, 0, 2, shape);
    break;
  case 3:
    call->allocate(call, 1, 1, shape);
    break;
  case 4:
    call->allocate(call, 0, 1, shape + 1);
    break;
  case 5:
    call->allocate(call, 0, 1, shape);
    call->allocate(call, 0, 1, shape);
    break;
  case 6:
    call->allocate(call, 0, 1, shape);
    call->set_string(call, 0, 0, "a", 1);
    break;
  default:
    break;
  }
  return SLUICE_OK;
}

/* A handle is any int64. This one is the address of a number. */
sluice_status make_box(sluice_extern_call *call) {
  static const float kContent = 40;
  int64_t *handle = call->allocate(call, 0, 0, NULL);
  if (handle)
    *handle = (intptr_t)&kContent;
  return SLUICE_OK;
}

sluice_status add_box(sluice_extern_call *call) {
  const float *content = *(const float *const *)call->inputs[0].data;
  const sluice_tensor *x = &call->inputs[1];
  float *y = call->allocate(call, 0, x->rank, x->shape);
  for (int64_t i = 0; y && i < count(x); ++i)
    y[i] = *content + ((const float *)x->data)[i];
  return SLUICE_OK;
}
