// The C interface of the one model that this copy of the runtime is linked with. The compiler exports each
// function under the model's name.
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

sluice_status sluice_linked_create(const sluice_options *options, sluice_instance **instance) {
  return sluice_instance::create(sluice_linked_model, options, instance);
}

void sluice_linked_destroy(sluice_instance *instance) { sluice_instance::destroy(instance); }

sluice_status sluice_linked_call(sluice_instance *instance, int32_t entry, const sluice_tensor *const *inputs,
                                 sluice_tensor *const *outputs) {
  if (!instance)
    return fail(SLUICE_INVALID_ARGUMENT, Message().append("the instance is a null pointer"));
  if (&instance->model != &sluice_linked_model)
    return fail(SLUICE_INVALID_ARGUMENT, Message().append("the instance belongs to another model"));
  return instance->call(entry, inputs, outputs);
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
  };
  return version <= SLUICE_API_VERSION ? &kApi : nullptr;
}
}
