// The ops of the runtime that move tensors between processes. runtime/mpi/MessageOps.cpp says what they take.
#pragma once

#include "dialects/prim/RuntimeOps.h"

namespace sluice::prim {

inline constexpr llvm::StringLiteral kOwnProcess = "mpi_process";
inline constexpr llvm::StringLiteral kSend = "mpi_send";
inline constexpr llvm::StringLiteral kReceive = "mpi_receive";
inline constexpr llvm::StringLiteral kStartReduction = "mpi_reduce_start";
inline constexpr llvm::StringLiteral kFinishReduction = "mpi_reduce_finish";
inline constexpr llvm::StringLiteral kGatherRows = "mpi_gather";

inline bool calls(mlir::Operation *op, llvm::StringRef callee) {
  auto call = mlir::dyn_cast_or_null<CallOp>(op);
  return call && call.getCallee() == callee;
}

/// The first input of a message. For a reduction, the peer is its `Combination`.
struct Header {
  int64_t number;
  int64_t peer;
};

inline std::optional<Header> readHeader(CallOp message) {
  auto constant =
      message.getInputs().empty() ? nullptr : message.getInputs().front().getDefiningOp<ConstantOp>();
  auto words = constant ? mlir::dyn_cast<mlir::DenseIntElementsAttr>(constant.getValue()) : nullptr;
  if (!words || words.size() != 2 || !words.getElementType().isSignlessInteger(64))
    return std::nullopt;
  return Header{words.getValues<int64_t>()[0], words.getValues<int64_t>()[1]};
}

/// The tensor that a message gives or else takes. Null for an empty one.
inline mlir::Value getMessage(CallOp message) {
  if (message.getNumResults() > 0)
    return message.getResult(0);
  return message.getInputs().size() > 1 ? message.getInputs()[1] : mlir::Value();
}

} // namespace sluice::prim
