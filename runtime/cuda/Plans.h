// What a library has prepared for each shape that it has been given.
#pragma once

#include "runtime/base/Hash.h"
#include "runtime/base/Memory.h"

namespace sluice::runtime::cuda {

/// A `Plan` has a `key` without padding, and frees what it holds. Its address stays.
template <typename Plan>
class Plans {
public:
  using Key = decltype(Plan::key);

  explicit Plans(const Allocator &allocator) : allocator(allocator), items(allocator) {}

  Plan *find(const Key &key) const {
    for (uint64_t wanted = hash(key); const Item &item : items)
      if (item.hash == wanted && std::memcmp(&item.plan->key, &key, sizeof key) == 0)
        return item.plan;
    return nullptr;
  }

  /// Takes over `plan`, and destroys it if memory runs out.
  [[nodiscard]] bool add(Plan *plan) {
    if (items.push({hash(plan->key), plan}))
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

  static uint64_t hash(const Key &key) {
    return hashBytes({reinterpret_cast<const char *>(&key), sizeof key});
  }

  const Allocator &allocator;
  Vector<Item> items;
};

} // namespace sluice::runtime::cuda
