// The operations of cuDNN's graphs, checked and computed.
#pragma once

#include "test/cuda-stand-in/CudnnDescriptors.h"

namespace stand_in {

struct Tensor {
  explicit Tensor(const Descriptor &descriptor);

  /// From its first to its last, with any gaps.
  size_t countElements() const;
  size_t countBytes() const { return countElements() * getBytes(element); }
  /// An axis of size 1 broadcasts.
  int64_t locate(const Numbers &coordinates) const;

  Element element;
  Numbers sizes;
  Numbers strides;
  int64_t id;
  int64_t alignment;
  bool isVirtual;
  bool isScalar;
};

using Values = std::vector<double>;

struct Operation {
  explicit Operation(const Descriptor &descriptor);

  std::string name;
  bool isContraction = false;
  /// The result comes last.
  std::vector<Tensor> tensors;
  /// `result` starts as zeros.
  std::function<void(const Values &left, const Values &right, Values &result)> compute;
};

/// By the ids of tensors.
using Addresses = std::map<int64_t, uint64_t>;

struct OperationGraph {
  explicit OperationGraph(const Descriptor &descriptor);

  /// Checks the addresses, and reads the scalars now.
  Task prepare(const Addresses &addresses, bool usesTensorCores) const;

  std::vector<Operation> operations;
};

} // namespace stand_in
