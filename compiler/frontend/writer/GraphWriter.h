// Writes a graph for a file that holds none of TensorFlow's own nodes.
//
// A frontend that uses it needs no inference of shapes. It asks for ranks and sizes with ops such as `Shape`,
// which the `lower` phase folds wherever they are known.
#pragma once

#include "compiler/graph/NodeBuilder.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

#include <deque>
#include <variant>

namespace sluice::frontend {

class GraphWriter;

struct Tensor {
  explicit operator bool() const { return value != nullptr; }
  mlir::Type element() const { return mlir::getElementTypeOrSelf(value); }

  GraphWriter *writer = nullptr;
  mlir::Value value;
};

using Tensors = llvm::SmallVector<Tensor>;
using Integers = llvm::SmallVector<int64_t>;

/// Integers become constants of int32. A double takes the type of the node's last tensor.
using Operand = std::variant<Tensor, int64_t, double, Integers>;
using Operands = llvm::ArrayRef<Operand>;

struct Setting {
  llvm::StringRef name;
  std::variant<bool, int64_t, double, llvm::StringRef, Integers, mlir::Type, mlir::Attribute> value;
};
using Settings = llvm::ArrayRef<Setting>;

/// After an error it goes on with stand-ins, so that its users need not check each step.
class GraphWriter {
public:
  /// It starts in the module's graph, which it adds.
  explicit GraphWriter(mlir::ModuleOp module);

  /// The op's signature gives the types of the results. Stateful nodes run in the order of their writing.
  Tensors addAll(llvm::StringRef op, Operands inputs, Settings settings = {});
  Tensor add(llvm::StringRef op, Operands inputs, Settings settings = {});
  /// For an op that calls functions, or that has no signature.
  Tensors addTyped(llvm::StringRef op, llvm::ArrayRef<Tensor> inputs, llvm::ArrayRef<mlir::Type> elements,
                   llvm::ArrayRef<mlir::NamedAttribute> settings, bool hasEffects);

  Tensor addConstant(mlir::ElementsAttr value);
  Tensor addScalar(mlir::Type element, double value);
  Tensor addText(llvm::StringRef text);
  Tensor addFloats(llvm::ArrayRef<float> values);
  Tensor addOperand(const Operand &operand, mlir::Type element);
  Tensor addPlaceholder(llvm::StringRef name, mlir::TensorType type);
  /// Gives its handle. The first value goes into the module's checkpoint, under the node's name.
  Tensor addVariable(llvm::StringRef name, mlir::ElementsAttr value, mlir::TensorType widerType = {});
  /// A node of the graph that runs only where it is asked for, by the name that this gives.
  std::string addDetached(llvm::StringRef op, llvm::ArrayRef<Tensor> inputs);
  /// The call fails with the message unless the scalar `condition` holds.
  void addCheck(Tensor condition, llvm::StringRef message);
  /// A copy that users can feed and fetch by this name, or by one with a number after it if that is taken.
  Tensor addName(llvm::StringRef name, Tensor tensor);
  /// Likewise, and it waits for all the effects so far.
  Tensor addOutput(llvm::StringRef name, Tensor tensor);
  /// The effects so far belong to another entry than those to come. Gives the name of the last one.
  std::string takeEffects();

  /// A function under construction. Tensors from outside become further arguments, which it `captures`.
  struct Function {
    Function(graph::FuncOp op, graph::SignatureTable &signatures) : op(op), nodes(op, signatures) {}

    graph::FuncOp op;
    graph::NodeBuilder nodes;
    llvm::MapVector<mlir::Value, mlir::Value> captures;
    graph::NodeOp lastEffect;
  };
  /// Nodes go into the new function until it ends. Gives its arguments.
  Tensors beginFunction(llvm::ArrayRef<mlir::Type> elements);
  Tensors getCaptures();
  Function endFunction(llvm::ArrayRef<Tensor> results);

  bool hasVariable(llvm::StringRef name) const { return firstValues.get(name) != nullptr; }
  /// Adds the checkpoint, and gives its tensors: those of `saved`, and the first values of the other
  /// variables.
  mlir::DictionaryAttr finish(mlir::DictionaryAttr saved);

  /// Keeps the first problem, with the `subject`. Gives a stand-in.
  Tensor fail(const llvm::Twine &message);
  bool hasFailed() const { return !problem.empty(); }

  mlir::Builder builder;
  graph::SignatureTable signatures;
  /// The start of the names of new nodes.
  std::string scope;
  /// What is being written, in the user's terms.
  std::string subject;
  std::string problem;

private:
  std::string makeUnique(const llvm::Twine &wanted);
  std::string makeName(llvm::StringRef op) { return makeUnique(scope + (scope.empty() ? "" : "/") + op); }
  mlir::Value reach(Tensor tensor, size_t depth);
  mlir::Attribute toAttribute(const Setting &setting);
  Tensors finishNode(graph::NodeOp node, bool hasEffects);

  mlir::ModuleOp module;
  /// The graph comes first, and the function that is being written last.
  std::deque<Function> functions;
  /// For each name, how many numbered ones have been made of it.
  llvm::StringMap<int64_t> names;
  mlir::NamedAttrList firstValues;
};

/// The type without its element, as ports and settings have it.
mlir::TensorType getShapeOf(mlir::TensorType type);

/// Of the node that gives the tensor.
void addSetting(Tensor tensor, mlir::NamedAttribute setting);
std::string getNodeName(Tensor tensor);
/// `node:port`.
std::string getTensorName(Tensor tensor);

} // namespace sluice::frontend
