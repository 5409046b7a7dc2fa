// What the families share whose work is done on strings, and so by the runtime.
#pragma once

#include "compiler/lower/Node.h"
#include "compiler/lower/ops/sparse/Groups.h"
#include "sluice.h"

namespace sluice::lower {

/// One constant string.
Tensor makeText(Node &node, llvm::StringRef text);
/// An attribute as an input for the runtime: a string, a list of them, or an i64 for an integer or a bool.
Tensor passAttribute(Node &node, llvm::StringRef name);

/// Which of `choices` a string attribute is. Nothing after an error.
std::optional<int64_t> choose(Node &node, llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> choices);
/// Reports an integer attribute that is out of range.
bool isBetween(Node &node, llvm::StringRef name, int64_t least, int64_t most = INT32_MAX);
/// Reports an element type that is none of `allowed`.
bool isOneOf(Node &node, mlir::Type element, llvm::ArrayRef<sluice_dtype> allowed);

/// An input that has one element, at whichever rank, as a scalar.
Tensor getSingle(Node &node, size_t index);
/// The ranked shape that the file records for the node's result, or that an `EnsureShape` gives it. Else
/// null.
mlir::TensorType findRecordedShape(Node &node, size_t output = 0);

/// The rank of the first of some serialized tensors, or `lowest` if there is none. See `State::choose`.
std::optional<int64_t> chooseParsedRank(Node &node, Tensor serialized, int64_t lowest = 0);

/// Runs an op of the runtime that has one result.
Tensor callFor(mlir::Type element, llvm::ArrayRef<Size> shape, llvm::StringRef callee,
               llvm::ArrayRef<Tensor> inputs, const CallOptions &options = {});
/// Runs one that gives an element for each of its first input's.
inline Tensor callEach(mlir::Type element, llvm::StringRef callee, llvm::ArrayRef<Tensor> inputs) {
  return callFor(element, inputs.front().shape(), callee, inputs);
}

/// Row `i` holds the values from `splits[i]` up to `splits[i + 1]`. The splits are i64.
struct RaggedRows {
  Tensor values;
  Tensor splits;
};

/// Runs an op of the runtime that allocates such values, and splits for `rows` rows.
RaggedRows callRagged(mlir::Type element, Size rows, llvm::StringRef callee, llvm::ArrayRef<Tensor> inputs);

/// The indices, the values and the dense shape of a ragged tensor with these splits, the outermost first.
Results toSparse(Tensor values, llvm::ArrayRef<Tensor> splits);

Tensor formatIntegers(Tensor x);

/// The parts broadcast.
Tensor joinStrings(Node &node, llvm::StringRef separator, llvm::ArrayRef<Tensor> parts);

} // namespace sluice::lower
