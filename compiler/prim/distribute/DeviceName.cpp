#include "compiler/prim/distribute/DeviceName.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace sluice {

llvm::Expected<DeviceName> DeviceName::parse(StringRef text) {
  auto [kind, number] = text.split(':');
  DeviceName device{.isGpu = kind == "gpu"};
  if (!llvm::is_contained({"cpu", "gpu"}, kind) || number.getAsInteger(10, device.process) ||
      device.process < 0 || device.process >= kMostProcesses)
    return makeError("'{0}' is not a device; write cpu:N or gpu:N, with a rank N below {1}", text,
                     kMostProcesses);
  return device;
}

std::optional<DeviceName> DeviceName::fromTensorFlow(StringRef text) {
  std::string lowered = text.lower();
  std::optional<int64_t> task;
  std::optional<DeviceName> device;
  for (StringRef part : llvm::split(lowered, '/')) {
    part.consume_front("device:");
    auto [key, value] = part.split(':');
    uint32_t number = 0;
    if (value.getAsInteger(10, number))
      continue;
    if (key == "task")
      task = number;
    else if (key == "cpu" || key == "gpu")
      device = {key == "gpu", number};
  }
  if (task)
    return DeviceName{device && device->isGpu, *task};
  return device;
}

int64_t countProcesses(ArrayRef<DeviceName> devices) {
  return devices.empty() ? 1 : std::ranges::max(devices, {}, &DeviceName::process).process + 1;
}

llvm::Expected<SmallVector<DeviceName>> parseDevices(ArrayRef<std::string> texts) {
  SmallVector<DeviceName> devices;
  for (const std::string &text : texts) {
    llvm::Expected<DeviceName> device = DeviceName::parse(text);
    if (!device)
      return device.takeError();
    if (llvm::is_contained(devices, *device))
      return makeError("the device {0} is named twice", text);
    devices.push_back(*device);
  }
  for (int64_t process = 0, count = countProcesses(devices); process < count; ++process)
    if (std::ranges::find(devices, process, &DeviceName::process) == devices.end())
      return makeError("no device is on rank {0}; the ranks must count from 0 without a gap", process);
  return devices;
}

} // namespace sluice
