// The C interface of the one model that this copy of the runtime is linked with. The compiler exports each
// function under the model's name.
#include "runtime/checkpoint/SaveRestore.h"
#include "runtime/core/Error.h"
#include "runtime/core/Instance.h"
#include "runtime/core/Tensors.h"

using namespace sluice::runtime;

extern "C" {

extern const sluice_model sluice_linked_model;

static const sluice_entry_info *describeEntry(int32_t index) {
  bool exists = index >= 0 && index < sluice_linked_model.entry_count;
  return exists ? &sluice_linked_model.entries[index].info : nullptr;
}

static const sluice_tensor_info *describeLinkedVariable(int32_t index) {
  return describeVariable(sluice_linked_model, index);
}

static bool isOurs(sluice_instance *instance) {
  if (instance && &instance->model == &sluice_linked_model)
    return true;
  fail(SLUICE_INVALID_ARGUMENT, "the instance %s",
       instance ? "belongs to another model" : "is a null pointer");
  return false;
}

sluice_status sluice_linked_create(const sluice_options *options, sluice_instance **instance) {
  return sluice_instance::create(sluice_linked_model, options, instance);
}

void sluice_linked_destroy(sluice_instance *instance) { sluice_instance::destroy(instance); }

sluice_status sluice_linked_call(sluice_instance *instance, int32_t entry, const sluice_tensor *const *inputs,
                                 sluice_tensor *const *outputs) {
  return isOurs(instance) ? instance->call(entry, inputs, outputs) : SLUICE_INVALID_ARGUMENT;
}

sluice_status sluice_linked_reset(sluice_instance *instance) {
  return isOurs(instance) ? instance->reset() : SLUICE_INVALID_ARGUMENT;
}

sluice_status sluice_linked_save(sluice_instance *instance, const char *prefix) {
  return isOurs(instance) ? saveInstance(*instance, prefix) : SLUICE_INVALID_ARGUMENT;
}

sluice_status sluice_linked_restore(sluice_instance *instance, const char *path) {
  return isOurs(instance) ? restoreInstance(*instance, path) : SLUICE_INVALID_ARGUMENT;
}

sluice_status sluice_linked_get(sluice_instance *instance, const char *name, sluice_tensor *value) {
  return isOurs(instance) ? getVariable(*instance, name, value) : SLUICE_INVALID_ARGUMENT;
}

sluice_status sluice_linked_set(sluice_instance *instance, const char *name, const sluice_tensor *value) {
  return isOurs(instance) ? setVariable(*instance, name, value) : SLUICE_INVALID_ARGUMENT;
}

void sluice_linked_release(sluice_tensor *tensor) { releaseTensor(tensor); }

const char *sluice_linked_error() { return getLastError(); }

const sluice_api *sluice_linked_api(uint32_t version) {
  static constexpr sluice_api kApi = {
      .version = SLUICE_API_VERSION,
      .entry = describeEntry,
      .create = sluice_linked_create,
      .destroy = sluice_linked_destroy,
      .call = sluice_linked_call,
      .release = sluice_linked_release,
      .error = sluice_linked_error,
      .reset = sluice_linked_reset,
      .save = sluice_linked_save,
      .restore = sluice_linked_restore,
      .variable = describeLinkedVariable,
      .get = sluice_linked_get,
      .set = sluice_linked_set,
  };
  return version <= SLUICE_API_VERSION ? &kApi : nullptr;
}
}
