// What a profile says that a kernel has done.
#pragma once

#include "compiler/backend/kernel/Evaluator.h"
#include "dialects/exec/ExecOps.h"

namespace sluice::codegen {

/// Makes the launcher report the arithmetic that the kernel carries out, and the bytes of the tensors that it
/// reads and writes. A multiply-add counts as two operations, and any other function as one.
void reportWork(exec::KernelOp kernel, Code &code, const Evaluator &sizes);

} // namespace sluice::codegen
