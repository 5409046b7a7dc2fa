// The values of an instance's variables.
#pragma once

#include "runtime/core/Buffers.h"
#include "sluice_rt.h"

#include <span>

namespace sluice::runtime {

struct Variable {
  /// Takes over one reference to `newBuffer`.
  void replace(void *newBuffer, const int64_t *newShape, int32_t rank, BufferPool &pool);
  /// Without the axes that it lacks at present.
  std::span<const int64_t> getShape(const sluice_tensor_info &info) const {
    return std::span(shape, info.rank).last(openRank < 0 ? info.rank : openRank);
  }

  /// A counted buffer, or null until the first store.
  void *buffer;
  int64_t shape[SLUICE_MAX_RANK];
  /// The present rank of a variable whose rank varies, else -1. `shape` then has leading axes of size 1.
  int32_t openRank = -1;
};

/// One item for each variable of a model.
class Variables {
public:
  explicit Variables(const Allocator &allocator) : allocator(allocator), items(allocator), links(allocator) {}
  ~Variables();

  /// All start empty. False if memory ran out.
  [[nodiscard]] bool create(int64_t count);
  void swap(Variables &other) noexcept {
    items.swap(other.items);
    links.swap(other.links);
  }
  Variable &operator[](int64_t index) const { return *links[index]; }
  /// From now on the variable is `shared`, which someone else owns.
  void link(int64_t index, Variable &shared) { links[index] = &shared; }

private:
  const Allocator &allocator;
  Vector<Variable> items;
  Vector<Variable *> links;
};

/// Gives a variable a buffer of its own on the instance's GPU, or on the host, with the value of `source`.
sluice_status copyVariable(const sluice_instance &instance, const sluice_tensor_info &info,
                           const Variable &source, Direction direction, Variable &target);

/// The variables that a host can get and set, by their number among those. Null past the last one.
const sluice_tensor_info *describeVariable(const sluice_model &model, int32_t index);

sluice_status getVariable(sluice_instance &instance, const char *name, sluice_tensor *value);
sluice_status setVariable(sluice_instance &instance, const char *name, const sluice_tensor *value);

} // namespace sluice::runtime
