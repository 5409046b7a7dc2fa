// Memory from the host's allocator. Every allocation can fail, and says so by its result.
#pragma once

#include "sluice.h"

#include <bit>
#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

namespace sluice::runtime {

/// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

constexpr int64_t alignUp(int64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

class Allocator {
public:
  /// Null functions stand for the C library's. So it points to no code of the model's, which may be unloaded.
  /// With `guards`, they stand for those of GuardedMemory.h.
  explicit Allocator(const sluice_allocator &host = {}, bool guards = false)
      : functions(host), guards(guards) {}

  /// Whether each buffer has to have an allocation of its own.
  bool isGuarded() const { return guards; }

  /// Aligned to kAlignment. On failure it records RESOURCE_EXHAUSTED as this thread's error and returns null.
  void *allocate(int64_t bytes) const;
  void release(void *memory) const;

  template <typename T, typename... Arguments>
  T *create(Arguments &&...arguments) const {
    void *memory = allocate(sizeof(T));
    return memory ? new (memory) T(std::forward<Arguments>(arguments)...) : nullptr;
  }

  template <typename T>
  void destroy(T *object) const {
    Allocator self = *this; // `object` may hold this allocator.
    object->~T();
    self.release(object);
  }

private:
  sluice_allocator functions;
  bool guards;
};

/// An array of plain values that keeps its room, so that a repeated call finds its memory ready.
template <typename T>
class Block {
  static_assert(std::is_trivially_destructible_v<T>);

public:
  explicit Block(const Allocator &allocator) : allocator(allocator) {}
  Block(const Block &) = delete;
  Block &operator=(const Block &) = delete;
  ~Block() { allocator.release(static_cast<void *>(items)); }

  /// Makes room for `count` items, of which the first `kept` keep their values. False if memory ran out.
  [[nodiscard]] bool reserve(int64_t count, int64_t kept = 0) {
    if (items && count <= capacity)
      return true;
    if (kept == 0) // Freeing first lowers the peak.
      release();
    void *larger = allocator.allocate(count * static_cast<int64_t>(sizeof(T)));
    if (!larger)
      return false;
    if (kept > 0)
      std::memcpy(larger, static_cast<void *>(items), kept * sizeof(T));
    allocator.release(static_cast<void *>(std::exchange(items, static_cast<T *>(larger))));
    capacity = count;
    return true;
  }

  void release() {
    allocator.release(static_cast<void *>(std::exchange(items, nullptr)));
    capacity = 0;
  }

  int64_t getCapacity() const { return capacity; }
  T *data() const { return items; }
  T &operator[](int64_t index) const { return items[index]; }

  void swap(Block &other) noexcept {
    std::swap(items, other.items);
    std::swap(capacity, other.capacity);
  }

private:
  const Allocator &allocator;
  T *items = nullptr;
  int64_t capacity = 0;
};

/// A sequence of plain values that grows at its end.
template <typename T>
class Vector {
public:
  explicit Vector(const Allocator &allocator) : items(allocator) {}

  /// Adds `more` items without values. False if memory ran out.
  [[nodiscard]] bool grow(int64_t more) {
    if (!items.reserve(static_cast<int64_t>(std::bit_ceil<uint64_t>(count + more)), count))
      return false;
    count += more;
    return true;
  }

  [[nodiscard]] bool push(const T &item) {
    if (!grow(1))
      return false;
    back() = item;
    return true;
  }

  T pop() { return items[--count]; }
  void truncate(int64_t size) { count = size; }

  void swap(Vector &other) noexcept {
    items.swap(other.items);
    std::swap(count, other.count);
  }

  int64_t size() const { return count; }
  bool empty() const { return count == 0; }
  T *begin() const { return items.data(); }
  T *end() const { return items.data() + count; }
  T &back() const { return items[count - 1]; }
  T &operator[](int64_t index) const { return items[index]; }

private:
  Block<T> items;
  int64_t count = 0;
};

} // namespace sluice::runtime
