// What a library has prepared for each shape that it has been given.
#pragma once

#include "runtime/base/Hash.h"
#include "runtime/base/Memory.h"

namespace sluice::runtime::cuda {

/// A `Plan` is made from the bytes of a key, which `getKey` gives back, and frees what it holds. Its address
/// stays.
template <typename Plan>
class Plans {
public:
  explicit Plans(const Allocator &allocator) : allocator(allocator), items(allocator) {}

  Plan *find(std::string_view key) const {
    for (uint64_t wanted = hashBytes(key); const Item &item : items)
      if (item.hash == wanted && item.plan->getKey() == key)
        return item.plan;
    return nullptr;
  }

  /// Takes over `plan`, and destroys it if memory runs out.
  [[nodiscard]] bool add(Plan *plan) {
    if (items.push({hashBytes(plan->getKey()), plan}))
      return true;
    allocator.destroy(plan);
    return false;
  }

  /// Sizes that never repeat must not make it grow for ever.
  bool isFull() const { return items.size() >= kMostPlans; }

  void clear() {
    while (!items.empty())
      allocator.destroy(items.pop().plan);
  }

private:
  static constexpr int64_t kMostPlans = 1024;

  struct Item {
    uint64_t hash;
    Plan *plan;
  };

  const Allocator &allocator;
  Vector<Item> items;
};

} // namespace sluice::runtime::cuda
