// The C interface of the one model that this copy of the runtime is linked with. The compiler exports each
// function under the model's name.
#include "runtime/base/Error.h"
#include "runtime/base/Tensors.h"
#include "runtime/core/Instance.h"
#include "runtime/core/SaveRestore.h"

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

static sluice_status checkOurs(sluice_instance *instance) {
  if (instance && &instance->model == &sluice_linked_model)
    return SLUICE_OK;
  return fail(SLUICE_INVALID_ARGUMENT, "the instance %s",
              instance ? "belongs to another model" : "is a null pointer");
}

static sluice_status prepare(sluice_instance *instance) {
  sluice_status status = checkOurs(instance);
  return status == SLUICE_OK ? instance->refresh() : status;
}

sluice_status sluice_linked_create(const sluice_options *options, sluice_instance **instance) {
  return sluice_instance::create(sluice_linked_model, options, instance);
}

void sluice_linked_destroy(sluice_instance *instance) { sluice_instance::destroy(instance); }

sluice_status sluice_linked_call(sluice_instance *instance, int32_t entry, const sluice_tensor *const *inputs,
                                 sluice_tensor *const *outputs) {
  sluice_status status = prepare(instance);
  return status == SLUICE_OK ? instance->call(entry, inputs, outputs) : status;
}

sluice_status sluice_linked_reset(sluice_instance *instance) {
  sluice_status status = checkOurs(instance);
  return status == SLUICE_OK ? instance->reset() : status;
}

sluice_status sluice_linked_cancel(sluice_instance *instance) {
  sluice_status status = checkOurs(instance);
  if (status == SLUICE_OK)
    instance->cancel();
  return status;
}

sluice_status sluice_linked_save(sluice_instance *instance, const char *prefix) {
  sluice_status status = prepare(instance);
  return status == SLUICE_OK ? saveInstance(*instance, prefix) : status;
}

sluice_status sluice_linked_restore(sluice_instance *instance, const char *path) {
  sluice_status status = prepare(instance);
  return status == SLUICE_OK ? restoreInstance(*instance, path) : status;
}

sluice_status sluice_linked_get(sluice_instance *instance, const char *name, sluice_tensor *value) {
  sluice_status status = prepare(instance);
  return status == SLUICE_OK ? getVariable(*instance, name, value) : status;
}

sluice_status sluice_linked_set(sluice_instance *instance, const char *name, const sluice_tensor *value) {
  sluice_status status = prepare(instance);
  return status == SLUICE_OK ? setVariable(*instance, name, value) : status;
}

sluice_status sluice_linked_create_container(const sluice_allocator *allocator,
                                             sluice_container **container) {
  return sluice_container::create(allocator, container);
}

sluice_status sluice_linked_reset_container(sluice_container *container) {
  sluice_status status = sluice_container::check(container);
  if (status == SLUICE_OK)
    container->reset();
  return status;
}

void sluice_linked_release_container(sluice_container *container) {
  if (container && sluice_container::check(container) == SLUICE_OK)
    container->release();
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
      .create_container = sluice_linked_create_container,
      .reset_container = sluice_linked_reset_container,
      .release_container = sluice_linked_release_container,
      .cancel = sluice_linked_cancel,
  };
  return version <= SLUICE_API_VERSION ? &kApi : nullptr;
}
}
