// The attributes that the `sluice` dialect puts on the ops of other dialects. Its verifier knows each one's
// kind.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace sluice {

//===-- On the module --===//

/// The last phase that has run.
inline constexpr llvm::StringLiteral kPhaseAttribute = "sluice.phase";
inline constexpr llvm::StringLiteral kTargetAttribute = "sluice.target";
/// The records of the constant strings, as bytes.
inline constexpr llvm::StringLiteral kStringsAttribute = "sluice.strings";
/// The runtime guards the buffers, for `--sanitize address`.
inline constexpr llvm::StringLiteral kGuardedAttribute = "sluice.guarded";
/// Interface.h reads and writes these four.
inline constexpr llvm::StringLiteral kSavedAttribute = "sluice.saved";
inline constexpr llvm::StringLiteral kVariablesAttribute = "sluice.variables";
inline constexpr llvm::StringLiteral kWeightsAttribute = "sluice.weights";
inline constexpr llvm::StringLiteral kOffsetsAttribute = "sluice.offsets";
/// The layers that the probes of `prim-quantize` are for.
inline constexpr llvm::StringLiteral kProbedLayersAttribute = "sluice.probed_layers";
/// Usage.h reads and writes these three, which are dictionaries by the names of entries.
inline constexpr llvm::StringLiteral kFileOrderAttribute = "sluice.file_order";
inline constexpr llvm::StringLiteral kScalesAttribute = "sluice.scales";
inline constexpr llvm::StringLiteral kBatchesAttribute = "sluice.batches";
/// The CUDA C++ that NVRTC is to compile, and later the text of all the GPU's kernels.
inline constexpr llvm::StringLiteral kCudaSourceAttribute = "sluice.cuda_source";
inline constexpr llvm::StringLiteral kPtxAttribute = "sluice.ptx";
/// The number of processes, and those that have a GPU. A program for one process has neither.
inline constexpr llvm::StringLiteral kProcessCountAttribute = "sluice.processes";
inline constexpr llvm::StringLiteral kGpuProcessesAttribute = "sluice.gpu_processes";
/// Until it is placed, by the names of nodes: the file's device strings, and the nodes that each must be
/// with.
inline constexpr llvm::StringLiteral kFileDevicesAttribute = "sluice.file_devices";
inline constexpr llvm::StringLiteral kColocationsAttribute = "sluice.colocations";

//===-- On the ops within it --===//

/// Marks a function of any dialect as an entry, and holds its `EntryInterface`.
inline constexpr llvm::StringLiteral kEntryAttribute = "sluice.entry";
/// On an entry or a variable: the process that runs or holds it. Without it, each process does.
inline constexpr llvm::StringLiteral kProcessAttribute = "sluice.process";
/// In a program that has a GPU: on an entry, a variable or an op that has been placed on a CPU.
inline constexpr llvm::StringLiteral kOnHostAttribute = "sluice.on_host";
/// On a primitive: a faster form that it nearly has, and why not. A profile shows it.
inline constexpr llvm::StringLiteral kMissedAttribute = "sluice.missed";
/// On a branch or a loop: a number that its copies in all processes share.
inline constexpr llvm::StringLiteral kControlFlowIdAttribute = "sluice.control_flow_id";

} // namespace sluice
