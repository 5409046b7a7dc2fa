// What the compiler tells an executable about its entries, for its command line alone.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sluice::runtime {

/// How an output's values for the batches give its value for all the rows.
enum class Joining : uint8_t {
  Impossible,
  /// It does not depend on the rows, or it shows the state that they have left.
  Last,
  /// One axis has the same number of places for each row.
  Rows,
  /// The first axis has a size that only a call can tell. It has to be the number of rows.
  RowsIfEqual,
  /// The batch is one row, and the output has no axis for it.
  Stack,
  Sum,
  Mean,
  Product,
  Max,
  Min
};

inline bool keepsRows(Joining joining) {
  return joining == Joining::Rows || joining == Joining::RowsIfEqual || joining == Joining::Stack;
}

struct JoiningRule {
  Joining joining = Joining::Impossible;
  /// For `Rows`: the axis, and how often it runs through the batch.
  int32_t axis = 0;
  int32_t runs = 1;
};

/// What it means for an entry that `--batch` walks some of its inputs.
struct BatchPlan {
  /// In ascending order.
  std::vector<int32_t> inputs;
  /// Whether the rows change any state.
  bool learns = false;
  std::vector<JoiningRule> outputs;
};

/// An integer `q` of a quantised tensor stands for `(q - zeroPoint) * scale`. Other tensors have the scale 0.
struct PortScale {
  /// `scale 0.5, zero point -128`, after `prefix`. Empty if the tensor is not quantised.
  std::string describe(const char *prefix) const;

  float scale = 0;
  int32_t zeroPoint = 0;
};

struct EntryUsage {
  /// The entry's inputs and outputs in the order of the model's file.
  std::vector<int32_t> inputOrder;
  std::vector<int32_t> outputOrder;
  std::vector<BatchPlan> batchPlans;
  /// In the order of the entry's own lists.
  std::vector<PortScale> inputScales = {};
  std::vector<PortScale> outputScales = {};
};

/// It travels in an executable as the array `sluice_linked_usage`.
std::vector<int32_t> encodeUsage(std::vector<EntryUsage> entries);
std::vector<EntryUsage> decodeUsage(const int32_t *words);

} // namespace sluice::runtime
