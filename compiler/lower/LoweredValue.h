// What a value of the graph has become.
#pragma once

#include "compiler/graph/Effects.h"
#include "compiler/prim/builder/Emitter.h"

namespace sluice::lower {

class ListClass;

/// The highest that a rank may be if only data decides it. Each that is possible may take code of its own.
inline constexpr int64_t kHighestOpenRank = 8;

/// A set of small numbers, such as the ranks that a tensor may have.
class Choices {
public:
  Choices() = default;
  /// Both ends are in it.
  Choices(int64_t lowest, int64_t highest) {
    for (int64_t number = std::max<int64_t>(lowest, 0); number <= std::min(highest, kHighest); ++number)
      bits |= uint64_t{1} << number;
  }
  explicit Choices(int64_t only) : Choices(only, only) {}

  bool isEmpty() const { return bits == 0; }
  bool hasSeveral() const { return std::popcount(bits) > 1; }
  bool contains(int64_t number) const { return (bits & Choices(number).bits) != 0; }
  int64_t getLowest() const { return std::countr_zero(bits); }
  int64_t getHighest() const { return std::bit_width(bits) - 1; }
  llvm::SmallVector<int64_t> list() const {
    return llvm::filter_to_vector<6>(llvm::seq(kHighest + 1),
                                     [&](int64_t number) { return contains(number); });
  }
  void add(Choices more) { bits |= more.bits; }
  bool operator==(const Choices &) const = default;

private:
  static constexpr int64_t kHighest = 63;
  uint64_t bits = 0;
};

/// One of the tensors in each item of a queue.
struct Component {
  mlir::Type element;
  /// What the queue demands, and what all items fit. Each is empty while the rank is unknown.
  std::optional<llvm::SmallVector<int64_t>> declared;
  std::optional<llvm::SmallVector<int64_t>> shape;
};

/// A variable, a lookup table, a queue, a reader or an iterator.
struct Object {
  using Kind = graph::Alias::Kind;

  bool isVariable() const { return kind == Kind::Variable; }

  Kind kind = Kind::Variable;
  int64_t number = 0;
  std::string symbol;
  /// Null for a table, and for a variable that the compiler adds.
  graph::VariableOp declaration;
  prim::Role role = prim::Role::Saved;
  mlir::Type element;
  mlir::Type keyType;
  /// What all its values fit. Empty while the rank is unknown.
  std::optional<llvm::SmallVector<int64_t>> shape;
  /// Of a resource whose rank varies. `shape` is then for the highest.
  Choices ranks;
  /// It is a ref variable that some `Assign` may give a new buffer.
  bool isResized = false;
  /// It is one that the compiler adds, and has no value at first.
  bool startsEmpty = false;
  /// Of an anonymous variable, which is new each time that its node runs: a counter that is 1 once it has
  /// been given a value.
  Object *isFilled = nullptr;

  /// Of the other kinds: the node that declares it, or whose dataset it serves, and its key in a checkpoint.
  graph::NodeOp node;
  std::string key;
  llvm::SmallVector<Component, 0> components;
  /// Of an iterator: the last op of each data set that it may be given, by the name of the node that does
  /// so.
  llvm::SmallVector<std::pair<std::string, graph::NodeOp>, 0> datasets;

  /// The present attempt has built on the shapes and the data sets.
  bool isUsed = false;
};

/// | | `tensor` | `objects` | `list` |
/// | dead | | | |
/// | a plain tensor | it | | |
/// | a ref, or the handle of an object | | what it may stand for | |
/// | a view of a ref | its value when it was made | what it may show | |
/// | a list, or the handle of one | the runtime's object | | what it holds |
struct LoweredValue {
  LoweredValue() = default;
  LoweredValue(Tensor tensor) : tensor(tensor) {}

  bool isDead() const { return !tensor && objects.empty(); }

  Tensor tensor;
  llvm::SmallVector<Object *, 1> objects;
  /// The number of the object that it does stand for, or -1 if it has turned out to be a plain tensor.
  Size which = -1;
  /// Of a view: how often its variable had been given a new buffer when the view was made.
  Size generation = 0;
  ListClass *list = nullptr;
  /// Of a list: the tensor whose rows it is known to hold.
  Tensor rows;

  /// Empty unless the rank is known only at run time. `tensor` then has the highest of these ranks, with
  /// leading axes of size 1 in place of those that it lacks. See Ranks.h.
  Choices ranks;
  Size rank = 0;
  /// May be null: the tensor with sizes that are better known, but hold only if it has the highest rank.
  Tensor unsqueezed;
};

using LoweredValues = llvm::SmallVector<LoweredValue, 2>;

/// The element type in `prim` of one in `graph`.
mlir::Type getLoweredElement(mlir::Type element);

} // namespace sluice::lower
