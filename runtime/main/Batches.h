// Walks the rows of a call's arrays, for `--batch`, and gathers its outputs over an epoch.
#pragma once

#include "runtime/main/Array.h"
#include "runtime/main/Calls.h"

namespace sluice::runtime {

class Batches {
public:
  /// `number` is that of the call on the command line.
  Batches(const PlannedCall &plan, size_t number) : plan(plan), number(number) {}

  /// Begins the call's epochs, or what a restored checkpoint has left of them. `arrays` are the entry's
  /// inputs.
  Outcome start(sluice_instance &instance, std::span<const Array> arrays);
  int64_t countLeft() const;
  /// From 1.
  int64_t getEpoch() const { return std::min(place.epoch + 1, epochsDue); }

  /// Points the inputs that are walked at the next batch.
  void select(std::span<const Array> arrays, std::span<sluice_tensor> inputs);
  /// Takes note of that batch's outputs, and moves on.
  void advance(std::span<const sluice_tensor> outputs);
  /// The outputs of the last batch, but with the epoch's mean for a float, and all its rows for one that has
  /// a row for each.
  std::vector<sluice_tensor> summarize(std::span<const sluice_tensor> outputs, bool includesRows);

  /// Makes the instance's next checkpoint say how far the walk has come, if the entry changes any state.
  Outcome remember(sluice_instance &instance) const;

private:
  struct Place {
    int64_t epoch = 0;
    int64_t row = 0;
  };

  struct Gathered {
    double sum = 0;
    /// A mean, or the rows so far.
    Array array;
    bool hasAllRows = true;
  };

  Outcome findRows(std::span<const Array> arrays);
  void findPlace(sluice_instance &instance, std::span<const Array> arrays);
  void shuffle();
  void gather(const sluice_tensor_info &info, const sluice_tensor &output, Gathered &gathered) const;
  int64_t getCount() const { return std::min(plan.arguments->batch, rowsUsed - place.row); }

  const PlannedCall &plan;
  size_t number;
  std::vector<size_t> walked;
  int64_t rows = 0;
  /// Fewer than that, if the entry takes only whole batches.
  int64_t rowsUsed = 0;
  std::string key;
  Place place;
  int64_t epochsDue = 0;

  std::vector<int64_t> order;
  int64_t orderedEpoch = -1;
  std::vector<Array> batch;
  std::vector<Gathered> results;
  int64_t rowsGathered = 0;
};

} // namespace sluice::runtime
