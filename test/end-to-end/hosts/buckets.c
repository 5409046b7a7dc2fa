/* Gives one argument to each of two models, and prints the buckets that they find. */
#include "masked.h"
#include "plain.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **arguments) {
  plain *first;
  masked *second;
  if (count != 3 || plain_create(NULL, &first) != SLUICE_OK || masked_create(NULL, &second) != SLUICE_OK)
    return 1;
  for (int index = 1; index < count; ++index) {
    int64_t bucket = -1;
    sluice_string text = {arguments[index], strlen(arguments[index])};
    sluice_tensor x = {.data = &text, .dtype = SLUICE_STRING};
    sluice_tensor y = {.data = &bucket, .capacity = sizeof bucket};
    if ((index == 1 ? plain_main(first, &x, &y) : masked_main(second, &x, &y)) != SLUICE_OK)
      return 1;
    printf("%ld\n", (long)bucket);
  }
  plain_destroy(first);
  masked_destroy(second);
  return 0;
}
