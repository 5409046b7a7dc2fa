// What several lowered values have in common: the results of two branches, the values of a loop's variable,
// or the items of a list.
#pragma once

#include "compiler/lower/LoweredValue.h"

#include <map>

namespace sluice::lower {

class AbstractValue {
public:
  enum class Change : uint8_t { None, Widened, Conflict };

  /// It keeps the sizes for which `keeps` holds. With `keepsElements`, those of a shape's tensor count too.
  static AbstractValue of(const LoweredValue &lowered, llvm::function_ref<bool(Size)> keeps,
                          bool keepsElements = false);

  /// A size of -1 is any.
  static AbstractValue ofShape(mlir::Type element, llvm::ArrayRef<Size> shape,
                               llvm::function_ref<bool(Size)> keeps);
  static AbstractValue ofList(Emitter &emit, ListClass &list);

  /// Makes this describe `other` as well. Its lists become one class with those of `other`.
  Change merge(const AbstractValue &other);
  /// Sizes belong to one attempt; that they vary, and all else, stays known.
  void startAttempt();

  bool isEmpty() const { return !element && objects.empty(); }
  bool hasTensor() const { return element != nullptr; }
  /// Requires `hasTensor()`.
  mlir::RankedTensorType getType() const;
  /// The type and the sizes are those of the highest.
  Choices getRanks() const { return ranks; }
  AbstractValue atRank(int64_t rank) const;
  /// With -1 for those that are not known.
  Shape getSizes() const;
  std::string describe() const;

  /// The values that carry a value of this abstraction through a branch or a loop.
  llvm::SmallVector<mlir::Type> getCarriedTypes(mlir::MLIRContext *context) const;
  void pack(Emitter &emit, const LoweredValue &lowered, llvm::SmallVector<mlir::Value> &values) const;
  /// Takes its values from the front of `values`.
  LoweredValue unpack(Emitter &emit, mlir::ValueRange &values) const;

  /// A list holds an item as one tensor.
  mlir::RankedTensorType getItemType(mlir::MLIRContext *context) const;
  LoweredValue fromItem(Emitter &emit, mlir::Value item) const;

  /// The present attempt has built on what the abstraction says.
  bool isUsed = false;
  /// It has lost something since then.
  bool hasWidened = false;

private:
  struct Known {
    /// Returns whether it has lost something.
    bool merge(const Known &other);

    bool varies = false;
    /// Empty also until the present attempt has seen one.
    std::optional<Size> size;
  };

  bool carriesWhich() const { return objects.size() + (mayBePlain ? 1 : 0) > 1; }
  bool carriesGeneration() const { return element && !objects.empty(); }
  LoweredValue withoutTensor() const;
  Tensor giveSizes(Emitter &emit, mlir::Value value, bool checks) const;

  bool mergeShapes(const AbstractValue &other);

  mlir::Type element;
  Choices ranks;
  llvm::SmallVector<Known> sizes;
  /// Empty unless they are tracked.
  llvm::SmallVector<Known> elements;
  llvm::SmallVector<Object *, 1> objects;
  bool mayBePlain = false;
  ListClass *list = nullptr;
};

/// The optionals of two branches may hold different things in one component, so each type and rank has an
/// abstraction of its own. Any other list has one for all its items.
struct ItemKey {
  size_t component = 0;
  int32_t dtype = 0;
  int64_t rank = 0;

  auto operator<=>(const ItemKey &) const = default;
};

/// Lists that may flow into one another, with what they hold.
class ListClass {
public:
  AbstractValue &getItem(ItemKey key = {}) { return getLeader().items[key]; }
  /// Those that differ from `key` at most in their rank.
  llvm::SmallVector<ItemKey> findItems(ItemKey key);
  /// That of the TensorArrays which hold these lists' gradients.
  ListClass &getGradient();
  /// The rank of the element shape that one of the lists has been made with.
  std::optional<int64_t> &getDeclaredRank() { return getLeader().declaredRank; }
  AbstractValue::Change unite(ListClass &other);
  void startAttempt();

private:
  ListClass &getLeader();

  ListClass *leader = nullptr;
  std::map<ItemKey, AbstractValue> items;
  std::unique_ptr<ListClass> gradient;
  std::optional<int64_t> declaredRank;
};

} // namespace sluice::lower
