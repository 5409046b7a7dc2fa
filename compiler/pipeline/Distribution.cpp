#include "compiler/pipeline/Distribution.h"

#include "compiler/support/Errors.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace sluice {

/// Each is a copy of the entry's code.
static constexpr int64_t kMostMicroBatches = 256;

static llvm::Error parseCount(StringRef flag, StringRef text, int64_t least, int64_t most, int64_t &count) {
  if (text.getAsInteger(10, count) || count < least || count > most)
    return makeError("{0} takes a number from {1} to {2}, not '{3}'", flag, least, most, text);
  return llvm::Error::success();
}

static bool parsePositive(StringRef text, double &number) {
  return llvm::to_float(text, number) && number > 0 && number < 1e18;
}

static llvm::Error parseBytes(StringRef text, int64_t &bytes) {
  StringRef digits = text;
  digits.consume_back_insensitive("b");
  size_t power = digits.empty() ? StringRef::npos : StringRef("kmgt").find(llvm::toLower(digits.back()));
  double scale = power == StringRef::npos ? 1 : std::pow(1e3, power + 1);
  double number = 0;
  if (!parsePositive(digits.drop_back(scale > 1 ? 1 : 0), number) || number * scale < 1 ||
      number * scale > 1e18)
    return makeError("--device-memory takes a size such as 500MB or 16GB, not '{0}'", text);
  bytes = static_cast<int64_t>(number * scale);
  return llvm::Error::success();
}

static llvm::Error parseNetwork(StringRef text, Link &network) {
  auto [bandwidth, latency] = text.split(',');
  if (!parsePositive(bandwidth, network.bytesPerSecond) || !parsePositive(latency, network.latency))
    return makeError(
        "--network takes gigabytes a second, a comma, and microseconds of latency, as in 1.2,50");
  network = {network.bytesPerSecond * 1e9, network.latency * 1e-6};
  return llvm::Error::success();
}

llvm::Error Distribution::set(StringRef flag, StringRef value) {
  if ((flag == "--devices" || flag == "--ranks") && !devices.empty())
    return makeError("name the devices once, with --devices or with --ranks");
  if (flag == "--devices")
    return parseDevices(llvm::to_vector_of<std::string>(llvm::split(value, ','))).moveInto(devices);
  if (flag == "--ranks") {
    int64_t count = 0;
    if (llvm::Error error = parseCount(flag, value, 1, kMostProcesses, count))
      return error;
    for (int64_t process = 0; process < count; ++process)
      devices.push_back({.process = process});
    return llvm::Error::success();
  }
  if (flag == "--place") {
    rules.push_back(value.str());
    return value.contains('=')
               ? DeviceName::parse(value.rsplit('=').second).takeError()
               : makeError("--place takes a pattern, then '=', then a device, not '{0}'", value);
  }
  if (flag == "--random-placement")
    return parseCount(flag, value, 0, INT64_MAX, randomSeed);
  if (flag == "--device-memory")
    return parseBytes(value, deviceMemory);
  if (flag == "--network")
    return parseNetwork(value, network);
  if (flag == "--replicas")
    return parseCount(flag, value, 1, kMostProcesses, replicas);
  if (flag == "--micro-batches")
    return parseCount(flag, value, 1, kMostMicroBatches, microBatches);
  if (flag == "--compress") {
    compresses = value == "bf16";
    return compresses ? llvm::Error::success() : makeError("--compress takes bf16");
  }
  usesFileDevices = true;
  return llvm::Error::success();
}

llvm::Error Distribution::check() const {
  if (replicas > 1 && (!devices.empty() || microBatches > 1))
    return makeError("--replicas gives each rank the whole graph, so it goes with neither --devices, --ranks "
                     "nor --micro-batches");
  if (devices.empty() && (!rules.empty() || usesFileDevices || randomSeed >= 0 || deviceMemory > 0))
    return makeError(
        "--place, --use-file-devices, --random-placement and --device-memory need --devices or --ranks");
  if (compresses && !hasProcesses())
    return makeError("--compress needs several ranks");
  for (StringRef rule : rules)
    if (!llvm::is_contained(devices, cantFail(DeviceName::parse(rule.rsplit('=').second))))
      return makeError("--place '{0}' names a device that is not among the devices", rule);
  return llvm::Error::success();
}

} // namespace sluice
