// Turns subgraphs into nodes.
//
// A quantised tensor keeps its stored integers. An operator that computes takes the real numbers which they
// stand for, and its result is rounded to the output's steps. One that only moves elements takes the
// integers.
#pragma once

#include "compiler/frontend/tflite/Model.h"
#include "compiler/frontend/writer/Formulas.h"

namespace sluice::tflite {

using frontend::GraphWriter;
using frontend::Integers;
using frontend::Tensor;
using frontend::Tensors;

struct ModelConverter {
  struct Function {
    mlir::FlatSymbolRefAttr symbol;
    bool hasEffects = false;
  };
  /// Its symbol is null after an error.
  Function convertFunction(int64_t index);

  const Model &model;
  GraphWriter &writer;
  /// The subgraphs that `CALL_ONCE` names.
  llvm::SetVector<int64_t> initializers = {};
  std::map<int64_t, Function> functions = {};
  int depth = 0;
};

/// It stands at one operator at a time, which the methods refer to.
class SubgraphConverter {
public:
  SubgraphConverter(ModelConverter &parent, const Subgraph &subgraph, std::string prefix)
      : parent(parent), writer(parent.writer), subgraph(subgraph), prefix(std::move(prefix)),
        values(subgraph.tensors.size()) {}

  /// The inputs of the subgraph must have been set.
  void convertOperators();
  void set(int32_t tensor, Tensor value) { values[tensor] = value; }
  Tensor get(int32_t index);
  std::string getName(int32_t tensor) const;
  mlir::Type getElement(const TensorInfo &tensor);

  bool has(size_t input) const { return input < op->inputs.size() && op->inputs[input] != kNoTensor; }
  /// Asking for an input or an output that is missing is an error.
  const TensorInfo &inputInfo(size_t input);
  const TensorInfo &outputInfo(size_t output = 0);
  Tensor stored(size_t input);
  Tensor real(size_t input);
  /// `x` for a product with the second input. If only that is quantised, each row of `x` is rounded to 8
  /// bits.
  /// A row spans the last `rowRank` axes.
  Tensor roundFactor(Tensor x, int64_t rowRank = 1);
  /// As stored, but with the scale and zero point of the first output.
  Tensor aligned(size_t input);
  Tensors allStored();
  llvm::SmallVector<mlir::Type> getOutputElements();
  /// The bias of a product of the inputs `data` and `weights`, whose scale is the product of theirs.
  Tensor addBias(Tensor sum, size_t bias, size_t data, size_t weights);
  /// Gives the variable that is this input a new real value.
  void update(size_t input, Tensor value);

  /// By the names in the operator's record.
  int64_t integer(llvm::StringRef option) const;
  double number(llvm::StringRef option) const;
  bool flag(llvm::StringRef option) const { return integer(option) != 0; }
  /// Applies the function that the option `activation` names.
  Tensor activate(Tensor x);

  ModelConverter &parent;
  GraphWriter &writer;
  const Subgraph &subgraph;
  const Operator *op = nullptr;
  mlir::NamedAttrList options;

private:
  Tensor dequantizeBlocks(Tensor codes, const TensorInfo &tensor, Blocks blocks);
  Tensors convertOperator();
  Tensor getHandle(int32_t index);
  Tensor store(Tensor value, const TensorInfo &tensor);

  std::string prefix;
  /// For a variable it is the handle.
  std::vector<Tensor> values;
};

Tensor dequantize(Tensor stored, const TensorInfo &tensor);
Tensor quantize(Tensor real, const TensorInfo &tensor);

} // namespace sluice::tflite
