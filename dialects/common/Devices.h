// From `specialize` on, the encoding of a tensor's type says which device holds it. The host has none.
#pragma once

#include "dialects/common/Dialect.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

namespace sluice {

enum class Device : uint8_t { Host, Gpu };

inline constexpr Device kDevices[] = {Device::Host, Device::Gpu};

template <typename T>
struct PerDevice {
  T &operator[](Device device) { return items[static_cast<size_t>(device)]; }

  T items[std::size(kDevices)] = {};
};

inline bool isOnGpu(mlir::Type type) {
  auto tensor = mlir::dyn_cast<mlir::RankedTensorType>(type);
  return tensor && mlir::isa_and_nonnull<OnGpuAttr>(tensor.getEncoding());
}

inline bool isOnGpu(mlir::Value value) { return isOnGpu(value.getType()); }

inline Device getDevice(mlir::Value tensor) { return isOnGpu(tensor) ? Device::Gpu : Device::Host; }

inline mlir::RankedTensorType placeOn(Device device, mlir::Type tensor) {
  return mlir::cast<mlir::RankedTensorType>(tensor).cloneWithEncoding(
      device == Device::Gpu ? OnGpuAttr::get(tensor.getContext()) : mlir::Attribute());
}

} // namespace sluice
