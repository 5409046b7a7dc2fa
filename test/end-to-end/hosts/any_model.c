/* Loads shared libraries by name, and calls each through the table alone with an empty batch. */
#include "scale.h" /* Only for its copy of sluice.h. */

#include <dlfcn.h>
#include <stdio.h>

static int callModel(const sluice_api *api) {
  const sluice_entry_info *entry = api->entry(0);
  const sluice_tensor_info *info = &entry->inputs[0];
  sluice_tensor input = {.dtype = info->dtype, .rank = info->rank};
  sluice_tensor output = {0};
  const sluice_tensor *inputs[] = {&input};
  sluice_tensor *outputs[] = {&output};
  sluice_instance *instance;
  for (int axis = 0; axis < info->rank; ++axis)
    input.shape[axis] = info->shape[axis] == SLUICE_DYNAMIC ? 0 : info->shape[axis];
  if (api->entry(1) || api->create(NULL, &instance) || api->call(instance, 0, inputs, outputs))
    return 1;
  printf("%s: %s has rank %d\n", entry->name, info->name, output.rank);
  api->destroy(instance);
  api->release(&output);
  return 0;
}

int main(int argc, char **argv) {
  for (int index = 1; index < argc; ++index) {
    void *library = dlopen(argv[index], RTLD_NOW);
    sluice_api_function *getApi;
    if (!library)
      return 1;
    *(void **)&getApi = dlsym(library, "sluice_model_api");
    if (getApi(SLUICE_API_VERSION + 1) || callModel(getApi(SLUICE_API_VERSION)) || dlclose(library))
      return 1;
  }
  return 0;
}
