// One use of a node that makes a data set.
//
// A pipeline is compiled into the entry that asks for its next element. All its state is in variables, queues
// and readers that are named after the dataset, so one entry can start it, another can run it, and a
// checkpoint holds it.
#pragma once

#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/data/Queues.h"

namespace sluice::lower {

class Dataset;

/// Emits what is done with an element.
using Consumer = llvm::function_ref<void(llvm::ArrayRef<Tensor>)>;

struct DatasetKind {
  llvm::StringLiteral op;
  /// Emits one step, which gives at most one element. The result is false from when the data has ended. It
  /// uses `consume`, and the step of each input, once at most, so the code grows linearly.
  Condition (*step)(const Dataset &, Consumer consume);
  /// Goes back to the first element. The inputs do so by themselves.
  void (*restart)(const Dataset &) = nullptr;
  /// Runs when the data set is made, after its arguments have been kept.
  void (*start)(const Dataset &) = nullptr;
  /// Beside those of every data set.
  graph::OpTraits traits;
  llvm::StringLiteral note = "";
};

llvm::ArrayRef<DatasetKind> getDatasetKinds();

class Dataset {
public:
  /// `dataset` is a value of the graph. `path` is unique to this use, and is a key in a checkpoint.
  Dataset(State &state, mlir::Value dataset, std::string path);

  /// Keeps the arguments of this dataset and those before it, which have just been lowered.
  void bind() const;
  void restart() const;
  Condition step(Consumer consume) const;
  /// Steps until `buffer` has an element, or the data has ended.
  void fill(const Queue &buffer) const;

  /// These number all of the node's inputs.
  Dataset input(size_t index = 0) const {
    return {state, node->getOperand(index), path + "/" + std::to_string(index)};
  }
  LoweredValue argument(size_t index) const;
  Tensor tensor(size_t index) const;
  Size integer(size_t index) const;
  bool isConstant(size_t index) const;
  /// Whether the op's signature has an input of this name.
  bool hasInput(llvm::StringRef name) const;
  size_t countInputs() const { return graph::NodeOp(node).getInputs().size(); }

  /// Calls the node's function on an element and what it has captured. Empty if that must fail.
  Tensors apply(llvm::ArrayRef<Tensor> element) const;
  /// What that function returns, if it is a data set. Each `slot` has a state of its own.
  Dataset getInner(int64_t slot = 0) const;
  /// The number of the first input after those that the function takes.
  size_t countFunctionInputs() const { return 1 + countListed("Tstate") + countListed("Targuments"); }
  /// The length of an attribute that is a list, or 0 if the op has none.
  size_t countListed(llvm::StringRef attribute) const;

  /// An integer that starts as 0.
  Size get(llvm::StringRef counter) const;
  void set(llvm::StringRef counter, Size value) const;
  Object &getResource(Object::Kind wanted, const llvm::Twine &name) const;
  Queue getBuffer(const llvm::Twine &name = "buffer") const {
    return {state, getResource(Object::Kind::Queue, name)};
  }

  /// Emits `body` under `condition`, and gives its result there and `otherwise` elsewhere.
  Condition when(Condition condition, llvm::function_ref<Condition()> body, bool otherwise) const;

  State &state;
  Emitter &emit;
  /// Null after an error.
  graph::NodeOp node;

private:
  std::string getSymbol(const llvm::Twine &name) const { return (":" + path + "/" + name).str(); }
  bool isDataset(size_t index) const;
  void keep(size_t index) const;
  void speak() const;

  std::string path;
  const DatasetKind *kind = nullptr;
};

/// The number of elements of a `RangeDataset`.
Size countRange(const Dataset &dataset);

/// What TensorFlow calls the cardinality: the length of a round, or -1 if that is endless, or -2 if it is not
/// known without running one.
Size countElements(const Dataset &dataset);

/// Lowers a function whose results are tensors. Empty if it must fail.
Tensors applyFunction(State &state, graph::NodeOp node, llvm::ArrayRef<LoweredValue> arguments);

/// A variable of one i64 that starts as 0, and that a checkpoint holds under `key`.
Object &getCounter(State &state, const llvm::Twine &key);

inline Condition isFalse(Condition condition) { return isEqual(select(condition, 1, 0), 0); }

} // namespace sluice::lower
