// Walks the rows of a call's arrays, for `--batch`, and joins its outputs over an epoch.
#pragma once

#include "runtime/program/Calls.h"
#include "runtime/program/JoinedOutput.h"

namespace sluice::runtime {

class Batches {
public:
  /// `number` is that of the call on the command line.
  Batches(const PlannedCall &plan, const ProgramArguments &program, size_t number)
      : plan(plan), program(program), number(number) {}

  /// Finds the rows among `arrays`, which are the entry's inputs. It refuses what would lose a row's result.
  Outcome prepare(std::span<const Array> arrays);
  /// Begins the call's epochs, or what a restored checkpoint has left of them.
  Outcome start(sluice_instance &instance, std::span<const Array> arrays);
  int64_t countLeft() const;
  /// From 1.
  int64_t getEpoch() const { return std::min(place.epoch + 1, epochsDue); }

  /// Points the inputs that are walked at the next batch.
  void select(std::span<const Array> arrays, std::span<sluice_tensor> inputs);
  /// Takes note of that batch's outputs, and moves on.
  Outcome advance(std::span<const sluice_tensor> outputs);
  /// An output's value for the epoch, given that for the last batch. Nothing if rows are missing.
  std::optional<sluice_tensor> getJoined(size_t index, const sluice_tensor &last);

  /// Makes the instance's next checkpoint say how far the walk has come, if the entry changes any state.
  Outcome remember(sluice_instance &instance) const;

private:
  struct Place {
    int64_t epoch = 0;
    int64_t row = 0;
  };

  Outcome findRows(std::span<const Array> arrays);
  void findRules();
  Outcome checkFilling() const;
  Problem refuseOutput(size_t index, const std::string &reason) const;
  bool isWanted(size_t index) const;
  void findPlace(sluice_instance &instance, std::span<const Array> arrays);
  void startEpoch();
  /// The numbers of the next batch's rows.
  std::span<const int64_t> getRows() const;
  /// More than those, if the entry takes only whole batches.
  int64_t getSize() const { return isFixed ? plan.arguments->batch : std::ssize(getRows()); }

  const PlannedCall &plan;
  const ProgramArguments &program;
  size_t number;
  BatchPlan rules;
  int64_t rows = 0;
  /// The entry takes only whole batches.
  bool isFixed = false;
  std::string key;
  Place place;
  int64_t epochsDue = 0;

  std::vector<int64_t> order;
  int64_t orderedEpoch = -1;
  std::vector<Array> batch;
  /// For each output that needs joining and is looked at.
  std::vector<std::optional<JoinedOutput>> joined;
};

} // namespace sluice::runtime
