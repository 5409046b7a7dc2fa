// What a profile says that a kernel has done.
#pragma once

#include "compiler/cpu/Launcher.h"

namespace sluice::cpu {

/// Makes the launcher report the arithmetic that the kernel carries out, and the bytes of the tensors that it
/// reads and writes. A multiply-add counts as two operations, and any other function as one.
void reportWork(exec::KernelOp kernel, Frame &launcher);

} // namespace sluice::cpu
