// The functions of cuDNN 9's graph API that the runtime uses, and its descriptors.
#pragma once

#include "runtime/cuda/Driver.h"

#include <cudnn_graph.h>

#include <algorithm>
#include <utility>

// clang-format off
#define SLUICE_CUDNN_FUNCTIONS(X) \
  X(cudnnBackendCreateDescriptor) X(cudnnBackendDestroyDescriptor) X(cudnnBackendExecute) \
  X(cudnnBackendFinalize) X(cudnnBackendGetAttribute) X(cudnnBackendSetAttribute) X(cudnnCreate) \
  X(cudnnDestroy) X(cudnnGetErrorString) X(cudnnSetStream)
// clang-format on

namespace sluice::runtime::cuda {

struct Cudnn {
  SLUICE_CUDNN_FUNCTIONS(SLUICE_DECLARE_FUNCTION)
};

/// Requires that it has been opened.
const Cudnn &getCudnn();

sluice_status check(cudnnStatus_t result, const char *action);

/// After a failure it does nothing more, so only the end needs a check.
class Descriptor {
public:
  Descriptor() = default;
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() { clear(); }

  Descriptor &create(cudnnBackendDescriptorType_t type) {
    clear();
    status = getCudnn().cudnnBackendCreateDescriptor(type, &raw);
    return *this;
  }

  Descriptor &set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const void *values,
                  int64_t count = 1) {
    if (isOk())
      status = getCudnn().cudnnBackendSetAttribute(raw, name, type, count, values);
    return *this;
  }
  Descriptor &set(cudnnBackendAttributeName_t name, int64_t number) {
    return set(name, CUDNN_TYPE_INT64, &number);
  }
  Descriptor &set(cudnnBackendAttributeName_t name, const Descriptor &other) {
    status = isOk() ? other.status : status;
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, static_cast<const void *>(&other.raw));
  }

  template <typename Enum>
  Descriptor &choose(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, Enum choice) {
    return set(name, type, &choice);
  }

  bool finalize() {
    if (isOk())
      status = getCudnn().cudnnBackendFinalize(raw);
    return isOk();
  }

  /// Gives how many values there are, or -1.
  int64_t get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, void *values,
              int64_t room = 1) const {
    int64_t count = 0;
    return isOk() && getCudnn().cudnnBackendGetAttribute(raw, name, type, room, &count, values) ==
                         CUDNN_STATUS_SUCCESS
               ? std::min(count, room)
               : -1;
  }

  /// 0 after a failure.
  int64_t countValues(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type) const {
    int64_t count = 0;
    return isOk() && getCudnn().cudnnBackendGetAttribute(raw, name, type, 0, &count, nullptr) ==
                         CUDNN_STATUS_SUCCESS
               ? count
               : 0;
  }

  bool isOk() const { return status == CUDNN_STATUS_SUCCESS; }

  cudnnBackendDescriptor_t raw = nullptr;
  cudnnStatus_t status = CUDNN_STATUS_NOT_SUPPORTED;

private:
  void clear() {
    if (raw)
      getCudnn().cudnnBackendDestroyDescriptor(std::exchange(raw, nullptr));
  }
};

} // namespace sluice::runtime::cuda
