// The records of TensorFlow Lite's built-in operators.
#pragma once

#include "compiler/frontend/tflite/Converter.h"

namespace sluice::tflite {

/// How an operator takes quantised inputs: see Converter.h.
enum class Takes : uint8_t { Reals, Aligned, Stored };

struct OperatorRecord {
  /// Its number in the format's `BuiltinOperator`.
  int32_t code = 0;
  llvm::StringRef name;
  /// The fields of its options, in their order, as `name:kind` or `name:kind=default`. The kinds are `byte`,
  /// `bool`, `int`, `long`, `float`, `type`, `text`, `ints`, `longs` and `floats`.
  llvm::StringRef options;
  /// Without it, the operator is TensorFlow's `op`, which gets the options that have its attributes' names.
  Tensors (*convert)(SubgraphConverter &) = nullptr;
  llvm::StringRef op;
  Takes takes = Takes::Reals;
};

llvm::ArrayRef<OperatorRecord> getDirectOperators();
llvm::ArrayRef<OperatorRecord> getArrayOperators();
llvm::ArrayRef<OperatorRecord> getNetworkOperators();
llvm::ArrayRef<OperatorRecord> getRecurrentOperators();
llvm::ArrayRef<OperatorRecord> getControlOperators();
llvm::ArrayRef<OperatorRecord> getCustomOperators();
llvm::ArrayRef<OperatorRecord> getHloOperators();

/// By their numbers.
const std::map<int32_t, OperatorRecord> &getOperators();
const OperatorRecord *findOperator(int32_t code);
std::string getOperatorName(const Operator &op);

mlir::NamedAttrList readOptions(llvm::StringRef fields, const FlatTable &table, GraphWriter &writer);
Tensors convertDirectly(SubgraphConverter &op, const OperatorRecord &record);
/// A node that is reported as unsupported if an entry needs it, and that `--extern` can supply.
Tensors convertUnknown(SubgraphConverter &op);

} // namespace sluice::tflite
