/* The library that has started MPI is unloaded while another uses MPI, and is then loaded again. */
#include "check.h"
#include "sluice.h"

#include <dlfcn.h>

typedef struct {
  void *library;
  const sluice_api *api;
  sluice_instance *instance;
} Model;

static Model load(const char *path) {
  Model model = {dlopen(path, RTLD_NOW), NULL, NULL};
  CHECK(model.library);
  model.api = ((sluice_api_function *)dlsym(model.library, "sluice_model_api"))(SLUICE_API_VERSION);
  CHECK(model.api->create(NULL, &model.instance) == SLUICE_OK);
  return model;
}

static void callAndUnload(Model model) {
  float values[] = {1, 4};
  sluice_tensor x = {.data = values, .dtype = SLUICE_FLOAT32, .rank = 1, .shape = {2}};
  sluice_tensor count = {0};
  const sluice_tensor *inputs[] = {&x};
  sluice_tensor *outputs[] = {&count};
  CHECK(model.api->call(model.instance, 0, inputs, outputs) == SLUICE_OK);
  model.api->release(&count);
  model.api->destroy(model.instance);
  dlclose(model.library);
}

int main(void) {
  Model first = load("./libfirst.so");
  Model second = load("./libsecond.so");
  callAndUnload(first);
  callAndUnload(second);
  callAndUnload(load("./libfirst.so"));
  puts("done");
  return 0;
}
