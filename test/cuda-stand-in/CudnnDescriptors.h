// The descriptors of cuDNN's graph API, and what finalizing each one requires.
#pragma once

#include "test/cuda-stand-in/Device.h"
#include "test/cuda-stand-in/Elements.h"

#include <cudnn_graph.h>

#include <cstring>
#include <map>

namespace stand_in {

using Numbers = std::vector<int64_t>;

struct Descriptor {
  void set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t valueType, int64_t count,
           const void *values);
  void finalize();

  template <typename T = int64_t>
  std::vector<T> getAll(cudnnBackendAttributeName_t name) const {
    require(attributes.contains(name), "a descriptor of cuDNN lacks a required attribute");
    const std::vector<char> &bytes = attributes.at(name);
    require(bytes.size() % sizeof(T) == 0, "an attribute of cuDNN has the wrong type");
    std::vector<T> values(bytes.size() / sizeof(T));
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }

  template <typename T = int64_t>
  T get(cudnnBackendAttributeName_t name) const {
    require(getAll<T>(name).size() == 1, "an attribute of cuDNN needs one value");
    return getAll<T>(name).front();
  }

  const Descriptor &getPart(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t partType) const;

  /// In JSON, with all its parts.
  std::string describe() const;

  cudnnBackendDescriptorType_t type;
  bool isFinal = false;
  std::map<cudnnBackendAttributeName_t, std::vector<char>> attributes;
  /// The type and the number of values of each attribute.
  std::map<cudnnBackendAttributeName_t, std::pair<cudnnBackendAttributeType_t, int64_t>> forms;
  /// Copies of the descriptors that it has been given.
  std::map<cudnnBackendAttributeName_t, std::vector<Descriptor>> parts;
};

} // namespace stand_in
