// Rough times for computing and for sending. They only have to order the choices.
#pragma once

#include "dialects/prim/PrimOps.h"

namespace sluice {

struct Link {
  double getSeconds(double bytes) const { return latency + bytes / bytesPerSecond; }

  double bytesPerSecond = 1e10;
  double latency = 5e-6;
};

/// Between a process's CPU and its GPU.
inline constexpr Link kBus = {2e10, 1e-5};

/// Stands in for a size that only a call knows.
inline constexpr int64_t kUsualSize = 32;
inline constexpr int64_t kUsualTrips = 16;

/// Of a tensor or a scalar.
double estimateBytes(mlir::Value value);
double estimateSeconds(mlir::Operation *op, bool onGpu);
/// How often the op runs in a call.
double estimateRuns(mlir::Operation *op);

/// Whether the op only changes how a tensor is read, so that its users absorb it.
bool isWholeView(mlir::Operation *op);
mlir::Value skipViews(mlir::Value value);

/// As in `1.5 MB`.
std::string describeBytes(double bytes);

} // namespace sluice
