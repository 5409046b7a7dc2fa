// Transposes in registers, a square at a time, in place of a load for each lane.
#pragma once

#include "compiler/backend/cpu/Kernel.h"

namespace sluice::cpu {

inline constexpr int64_t kSquareSide = 8;

/// The axis of a tensor in a kernel along which its elements come from consecutive memory, if one is found.
std::optional<int64_t> findContiguousAxis(mlir::Value tensor);

/// Takes and gives `kSquareSide` vectors of as many lanes.
Values transposeSquare(Code &code, mlir::ValueRange lines);

/// Launches a `loop` kernel, if it is one that reads across the rows that it writes.
bool tryToLaunchTransposing(Kernel &kernel);

} // namespace sluice::cpu
